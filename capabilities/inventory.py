"""The inventory: all that a run could be granted, built in or from an MCP server.

Each process keeps one for each workspace, and asks the database on every use whether it is current.
"""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, Q, Subquery, Sum, TextField
from django.db.models.functions import Cast

from agentsettings.workspaces.models import Workspace
from capabilities.models import McpServer, ServerTool
from capabilities.tools import Definition, Kind, Tier, Tool, dotted_name

MAX_CACHED_WORKSPACES = 256
MAX_CACHED_BYTES = 32 * 1024 * 1024

# By dotted name. The gateway fills this in when it loads, since it holds the tools' handlers.
builtin_tools: dict[str, Tool] = {}


class Inventory:
    """A workspace's tools at one moment, with its servers' prompts, resources and instructions."""

    def __init__(self, everything: Iterable[Tool]) -> None:
        ordered = sorted(everything, key=lambda each: each.name)
        self._by_kind = {kind: [each for each in ordered if each.kind is kind] for kind in Kind}
        self._by_name = {
            kind: {name: each for each in found for name in (each.alias, each.name)}
            for kind, found in self._by_kind.items()
        }

    def __iter__(self) -> Iterator[Tool]:
        """Every kind, tools first."""
        return (each for found in self._by_kind.values() for each in found)

    def of(self, kind: Kind) -> Sequence[Tool]:
        """Sorted by name."""
        return self._by_kind[kind]

    def by_name(self) -> dict[str, Tool]:
        """Every kind, as the audit log names it. Where two share a name, it is the tool's."""
        return {each.name: each for each in reversed([*self])}

    def find(self, name: str, kind: Kind = Kind.TOOL) -> Tool | None:
        """By its dotted name, or its alias. A server's tool wins over a built-in namesake."""
        return self._by_name[kind].get(name)


class PackedDefinition(Mapping[str, Any]):
    """Stays JSON text until it is read, since parsed JSON takes five times the memory."""

    __slots__ = ("packed",)

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __getitem__(self, key: str) -> Any:
        return _unpack(self.packed)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(_unpack(self.packed))

    def __len__(self) -> int:
        return len(_unpack(self.packed))


class _Source(NamedTuple):
    """An enabled server. Its part of the inventory stays the same for as long as this does."""

    server_id: int
    name: str
    beside_agent: bool
    named_only: bool
    mask_results: bool
    stamp: int
    """The sum of its records' stamps, so it changes when one is added, written or deleted."""


class _Part(NamedTuple):
    tools: list[Tool]
    size: int


class _Cached(NamedTuple):
    builtins: list[Tool]
    parts: dict[_Source, _Part]
    inventory: Inventory

    def is_made_of(self, builtins: list[Tool], sources: Iterable[_Source]) -> bool:
        return self.builtins == builtins and self.parts.keys() == set(sources)


_cache: OrderedDict[int, _Cached] = OrderedDict()
_lock = threading.Lock()


def inventory_of(workspace: Workspace) -> Inventory:
    """The same object while nothing in it changes. Only a server that changed is read again."""
    builtins, sources = list(builtin_tools.values()), _sources(workspace)
    cached = _cache.get(workspace.pk)
    if cached is None or not cached.is_made_of(builtins, sources):
        known = cached.parts if cached else {}
        parts = {source: known[source] for source in sources if source in known}
        parts |= _read([source for source in sources if source not in known])
        upstream = [tool for part in parts.values() for tool in part.tools]
        # A server called `dice` keeps its own `dice.roll`.
        taken = {tool.name.lower() for tool in upstream if tool.kind is Kind.TOOL}
        own = (tool for tool in builtins if not (tool.named_only and tool.name in taken))
        cached = _Cached(builtins, parts, Inventory([*own, *upstream]))
    return _keep(workspace.pk, cached).inventory


def tools_of(workspace: Workspace) -> list[Tool]:
    """Read from the pinned definitions. The order is stable, to keep prompt caches warm."""
    return list(inventory_of(workspace).of(Kind.TOOL))


def as_tool(record: ServerTool) -> Tool:
    return Tool(
        str(record),
        Tier(record.tier),
        record.definition or {},
        record.destructive,
        server_id=record.server_id,
        unavailable=_why_unavailable(record.enabled, record.held_definition is not None),
        beside_agent=record.server.beside_agent,
        named_only=record.server.named_only,
        masks_results=record.server.mask_results,
        kind=Kind(record.kind),
    )


def _sources(workspace: Workspace) -> list[_Source]:
    records = ServerTool.objects.filter(server=OuterRef("pk")).order_by().values("server")
    stamp = Subquery(records.annotate(total=Sum("stamp")).values("total"))
    servers = McpServer.objects.filter(workspace=workspace, enabled=True).order_by()
    rows = servers.values_list("pk", "name", "beside_agent", "named_only", "mask_results", stamp)
    return [_Source._make(row) for row in rows if row[-1] is not None]


def _read(sources: list[_Source]) -> dict[_Source, _Part]:
    """Each part is filed under the stamps that were read with it, in case a write came between."""
    by_id = {source.server_id: source for source in sources}
    tools: dict[int, list[Tool]] = {server_id: [] for server_id in by_id}
    stamps, sizes = dict.fromkeys(by_id, 0), dict.fromkeys(by_id, 0)
    records = ServerTool.objects.filter(server__in=by_id).order_by()
    rows = records.annotate(
        text=Cast("definition", TextField()),
        is_held=ExpressionWrapper(Q(held_definition__isnull=False), BooleanField()),
    ).values_list(
        "server_id", "stamp", "kind", "name", "tier", "destructive", "enabled", "withdrawn",
        "text", "is_held", named=True,
    )  # fmt: skip
    for row in rows:
        source, kind = by_id[row.server_id], Kind(row.kind)
        stamps[source.server_id] += row.stamp
        if row.withdrawn or (source.beside_agent and kind is not Kind.TOOL):
            continue
        packed = (row.text or "{}").encode()
        sizes[source.server_id] += len(packed)
        tools[source.server_id].append(
            Tool(
                dotted_name(source.name, kind, row.name),
                Tier(row.tier),
                PackedDefinition(packed),
                row.destructive,
                server_id=source.server_id,
                unavailable=_why_unavailable(row.enabled, row.is_held),
                beside_agent=source.beside_agent,
                named_only=source.named_only,
                masks_results=source.mask_results,
                kind=kind,
            )
        )
    return {s._replace(stamp=stamps[i]): _Part(tools[i], sizes[i]) for i, s in by_id.items()}


def _keep(workspace_id: int, fresh: _Cached) -> _Cached:
    """If another thread has just made the same inventory, both use that one."""
    with _lock:
        kept = _cache.get(workspace_id)
        if kept is None or not (kept is fresh or kept.is_made_of(fresh.builtins, fresh.parts)):
            kept = _cache[workspace_id] = fresh
            _cache.move_to_end(workspace_id)
            while len(_cache) > 1 and _is_overfull():
                _cache.popitem(last=False)
        _cache.move_to_end(workspace_id)
        return kept


def _is_overfull() -> bool:
    size = sum(part.size for cached in _cache.values() for part in cached.parts.values())
    return len(_cache) > MAX_CACHED_WORKSPACES or size > MAX_CACHED_BYTES


@lru_cache(maxsize=64)
def _unpack(packed: bytes) -> Definition:
    definition: Definition = json.loads(packed)
    return definition


def _why_unavailable(is_enabled: bool, is_held: bool) -> str:
    if not is_enabled:
        return "turned off on its server's page"
    return "held until an admin accepts its new definition" if is_held else ""
