"""What a server offers, and reading it from its lists. One odd item costs only that item."""

import hashlib
import marshal
from collections import defaultdict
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
NAMING = frozenset({"name", "uri", "uriTemplate", "enum", "const"})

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


@dataclass
class Pages:
    """A list as its server sent it."""

    items: list[Any] = field(default_factory=list)
    may_hold_secret: bool = False
    is_cut_short: bool = False


@dataclass(frozen=True)
class Listing:
    """One of the protocol's lists."""

    method: str
    key: str
    noun: str
    named_by: str
    mend: Callable[[Json], Json]
    kind: Kind

    async def fetch(self, ask: Ask) -> Pages:
        """Every page, or an error: half a list would read as the rest being withdrawn."""
        pages, size = Pages(), 0
        cursors: list[Any] = []
        params: Json = {}
        while len(cursors) < MAX_PAGES and len(pages.items) <= MAX_ITEMS and size <= MAX_LIST_BYTES:
            page = await ask(self.method, params, call := Call())
            page = page if isinstance(page, dict) else {self.key: page}
            if not isinstance(listed := page.get(self.key) or [], list):
                raise Failure(f"failed: its {self.noun}s are not a list.")
            cursor, size = page.get("nextCursor"), size + call.reply_bytes
            pages.may_hold_secret |= call.may_hold_secret
            # A server that ignores the cursor gives its first page again.
            if not (cursors and listed == pages.items):
                pages.items += listed
            if (not cursor or cursor in cursors) and len(pages.items) <= MAX_ITEMS:
                return pages
            cursors.append(cursor)
            params = {"cursor": cursor}
        if self.kind is not Kind.RESOURCES:
            raise Failure(f"lists over {MAX_ITEMS:,} {self.noun}s, {MAX_PAGES} pages or 64 MB.")
        return Pages(pages.items[:MAX_ITEMS], pages.may_hold_secret, is_cut_short=True)

    def mended(self, pages: Pages, target: Target, problems: list[str]) -> list[Json]:
        items: dict[str, Json] = {}
        for item in pages.items:
            if problem := self._take(item, items, target if pages.may_hold_secret else None):
                problems.append(storable(problem))
        if pages.is_cut_short:
            problems.append(f"Only the first {len(items):,} {self.noun}s are listed.")
        return list(items.values())

    def _take(self, item: Any, items: dict[str, Json], redacting: Target | None) -> str | None:
        """Returns what was wrong with the item, if something of it had to be left out."""
        name = item.get(self.named_by) if isinstance(item, dict) else None
        if not isinstance(name, str) or not name:
            return f"A {self.noun} was left out, because it has no {self.named_by}."
        shown = (redacting.redact(name) if redacting else name)[:100]
        if _is_deeper(item, MAX_DEPTH):
            return f"The {self.noun} “{shown}” was left out, because it is nested too deeply."
        if redacting:
            is_pinned = self.kind is not Kind.RESOURCES
            item = _redacted(item, redacting) if is_pinned else redacting.redact(item, NAMING)
        mended = self.mend(item)
        earlier = items.get(mended[self.named_by], mended)
        items[mended[self.named_by]] = mended
        if earlier is not mended and earlier != mended:
            return f"The {self.noun} “{shown}” is listed twice. The last one is used."
        return None


TOOLS = Listing("tools/list", "tools", "tool", "name", mending.mended_tool, Kind.TOOL)
PROMPTS = Listing("prompts/list", "prompts", "prompt", "name", mending.mended_prompt, Kind.PROMPT)
RESOURCES = Listing(
    "resources/list", "resources", "resource", "uri", mending.mended_resource, Kind.RESOURCES
)
TEMPLATES = Listing(
    "resources/templates/list",
    "resourceTemplates",
    "resource template",
    "uriTemplate",
    mending.mended_resource,
    Kind.RESOURCES,
)
LISTINGS = {each.method: each for each in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)}


@dataclass
class Survey:
    """A server's lists, not yet mended. Most new sessions find that they need not be."""

    target: Target
    instructions: str
    has_resources: bool
    unread: set[Kind]
    lists: dict[Listing, Pages] = field(default_factory=lambda: defaultdict(Pages))
    problems: list[str] = field(default_factory=list)

    def digest_of_pins(self) -> bytes:
        pinned = [self.lists[TOOLS].items, self.lists[PROMPTS].items]
        # Several times quicker than JSON. Version 2 writes equal values alike, shared or not.
        return hashlib.sha256(marshal.dumps(pinned, 2)).digest()

    def offering(self) -> Offering:
        problems = list(self.problems)
        tools, prompts, resources, templates = (
            [] if each.kind in self.unread else each.mended(self.lists[each], self.target, problems)
            for each in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)
        )
        return Offering(
            tools,
            prompts,
            self.instructions,
            resources,
            templates,
            problems,
            self.has_resources,
            frozenset(self.unread),
        )


def _redacted(value: Any, target: Target, path: tuple[str, ...] = ()) -> Any:
    """A tool or a prompt. The names that it is called with stay, whatever they hold."""
    key = path[-1] if path else ""
    if isinstance(value, dict):
        has_names = key in {"properties", "$defs", "definitions"}
        return {
            k if has_names else target.redact(k, is_name=True): _redacted(v, target, (*path, k))
            for k, v in value.items()
        }
    if isinstance(value, list):
        return [_redacted(item, target, path) for item in value]
    is_called_by = path in {("name",), ("arguments", "name")} or key in {"required", "$ref"}
    return value if is_called_by else target.redact(value, is_name=key in NAMING)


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
