"""What a server offers, and reading it from its lists. One odd item costs only that item."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from agentsettings.common.characters import storable
from capabilities.mcps.client import mending
from capabilities.mcps.client.channel import Call, Failure
from capabilities.mcps.client.targets import Target
from capabilities.mcps.wire import Json
from capabilities.tools import Kind

MAX_ITEMS = 2_000
MAX_PAGES = 200
MAX_LIST_BYTES = 64 * 1024 * 1024
# Some clients' parsers give up on a whole list for one item that is nested much deeper.
MAX_DEPTH = 100
# The keys whose values a client sends back, or looks things up by.
NAMING = frozenset({"name", "uri", "uriTemplate", "type", "required", "enum", "const", "$ref"})

Ask = Callable[[str, Json, Call], Awaitable[Any]]


@dataclass(frozen=True)
class Offering:
    """Each item is as its server listed it, name included, and mended so that clients can read it.

    Within a list, names are unique. So are the addresses of resources and of their templates.
    """

    tools: list[Json] = field(default_factory=list)
    prompts: list[Json] = field(default_factory=list)
    instructions: str = ""
    resources: list[Json] = field(default_factory=list)
    resource_templates: list[Json] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A sentence for each item or list that was left out, which names it and says why."""
    has_resources: bool = False
    """The server says that it serves resources, even if it lists none yet."""
    unread: frozenset[Kind] = frozenset()
    """The kinds that were not listed this time. What is recorded of them stands."""


@dataclass(frozen=True)
class Listing:
    """One of the protocol's lists."""

    method: str
    key: str
    noun: str
    named_by: str
    mend: Callable[[Json], Json]

    async def read(self, target: Target, ask: Ask, problems: list[str]) -> list[Json]:
        """Every page, or an error: half a list would read as the rest being withdrawn."""
        items: dict[str, Json] = {}
        params: Json = {}
        cursors, size = [], 0
        for _ in range(MAX_PAGES):
            page = await ask(self.method, params, call := Call())
            page = page if isinstance(page, dict) else {self.key: page}
            listed = page.get(self.key) or []
            if not isinstance(listed, list):
                raise Failure(f"failed: its {self.noun}s are not a list.")
            for item in listed:
                if problem := self._take(item, items, target if call.may_hold_secret else None):
                    problems.append(storable(problem))
            cursor, size = page.get("nextCursor"), size + call.reply_bytes
            if len(items) > MAX_ITEMS or size > MAX_LIST_BYTES:
                break
            if not cursor or cursor in cursors:
                return list(items.values())
            cursors.append(cursor)
            params = {"cursor": cursor}
        if self.named_by == "name":
            raise Failure(f"lists over {MAX_ITEMS:,} {self.noun}s, {MAX_PAGES} pages or 64 MB.")
        kept = list(items.values())[:MAX_ITEMS]
        problems.append(f"Only the first {len(kept):,} {self.noun}s are listed.")
        return kept

    def _take(self, item: Any, items: dict[str, Json], redacting: Target | None) -> str | None:
        """Returns what was wrong with the item, if something of it had to be left out."""
        name = item.get(self.named_by) if isinstance(item, dict) else None
        if not isinstance(name, str) or not name:
            return f"A {self.noun} was left out, because it has no {self.named_by}."
        shown = (redacting.redact(name) if redacting else name)[:100]
        if _is_deeper(item, MAX_DEPTH):
            return f"The {self.noun} “{shown}” was left out, because it is nested too deeply."
        if redacting:
            item = redacting.redact(item, NAMING)
            if self.named_by == "name":  # It is called by this name, whatever the name holds.
                item["name"] = name
        mended = self.mend(item)
        earlier = items.get(mended[self.named_by], mended)
        items[mended[self.named_by]] = mended
        if earlier is not mended and earlier != mended:
            return f"The {self.noun} “{shown}” is listed twice. The last one is used."
        return None


TOOLS = Listing("tools/list", "tools", "tool", "name", mending.mended_tool)
PROMPTS = Listing("prompts/list", "prompts", "prompt", "name", mending.mended_prompt)
RESOURCES = Listing("resources/list", "resources", "resource", "uri", mending.mended_resource)
TEMPLATES = Listing(
    "resources/templates/list",
    "resourceTemplates",
    "resource template",
    "uriTemplate",
    mending.mended_resource,
)
LISTINGS = {each.method: each for each in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)}


def _is_deeper(item: Json, levels: int) -> bool:
    level: list[Any] = [item]
    while level and (levels := levels - 1) >= 0:
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
    return bool(level)
