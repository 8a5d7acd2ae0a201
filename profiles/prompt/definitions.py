"""The tools that a run is offered, and the tokens that their definitions take in its context.

Both are remembered while the inventory stands, so that thousands of tools slow down no launch.
"""

import json
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from capabilities.inventory import Inventory, PackedDefinition
from capabilities.tools import Kind, Tool
from profiles.policy import Access, offered
from profiles.policy.listing import SEARCH, TOOL_SEARCH, listed_among
from profiles.tokens import count_tokens

ACCESSES_REMEMBERED = 32
DEFINITIONS_REMEMBERED = 20_000


@dataclass(frozen=True)
class ToolSet:
    names: tuple[str, ...]
    listed: list[Tool]
    """Those that are shown up front."""
    servers_beside: frozenset[int]
    """The ids of the servers that must run beside the agent."""
    is_search_displaced: bool

    @cached_property
    def tokens(self) -> int:
        return sum(map(_tokens_of, self.listed))


_tool_sets: WeakKeyDictionary[Inventory, deque[tuple[Access, ToolSet]]] = WeakKeyDictionary()
# By a hash of the definition, so that a change to one server has only that server counted again.
_counts: dict[int, int] = {}


def tool_set(access: Access, inventory: Inventory) -> ToolSet:
    known = _tool_sets.setdefault(inventory, deque(maxlen=ACCESSES_REMEMBERED))
    for earlier, found in known.copy():
        if earlier == access:
            return found
    tools = inventory.of(Kind.TOOL)
    callable_tools = offered(access, tools)
    shown = listed_among(callable_tools, access, tools)
    found = ToolSet(
        names=tuple(tool.name for tool in callable_tools),
        listed=shown,
        servers_beside=frozenset(t.server_id for t in shown if t.beside_agent and t.server_id),
        is_search_displaced=TOOL_SEARCH in access.switches
        and not any(tool.name == SEARCH and tool.server_id is None for tool in shown),
    )
    known.appendleft((access, found))
    return found


def _tokens_of(tool: Tool) -> int:
    definition = tool.definition
    packed = definition.packed if isinstance(definition, PackedDefinition) else repr(definition)
    if (count := _counts.get(key := hash((tool.name, packed)))) is None:
        if len(_counts) >= DEFINITIONS_REMEMBERED:
            _counts.clear()
        listed = {**definition, "name": tool.alias}
        text = json.dumps(listed, ensure_ascii=False, separators=(",", ":"))
        count = _counts[key] = count_tokens(text)
    return count
