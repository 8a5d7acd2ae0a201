"""What a tool is, whoever provides it."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

ALIAS_LENGTH = 48
GRANT_NAMESPACE = "supacloud"
BUILTIN_PREFIXES = frozenset(
    "agent backlog memory project run schedule script skill task thread workspace".split()  # noqa: SIM905
)
RESERVED_SERVER_NAMES = BUILTIN_PREFIXES | {GRANT_NAMESPACE}
# No new server may take these. One that is stored or imported keeps its name and its tools.
RESERVED_FOR_NEW_SERVERS = frozenset({"tool", "native", "outside"})

Definition = dict[str, Any]


class Tier(StrEnum):
    BASELINE = "baseline"
    READ = "read"
    OPS = "ops"
    SCAFFOLD = "scaffold"
    DEPLOY = "deploy"

    @property
    def writes(self) -> bool:
        return self not in {Tier.BASELINE, Tier.READ}


class Kind(StrEnum):
    """All that a server offers is granted, ruled and audited as a `Tool` of one of these kinds."""

    TOOL = "tool"
    PROMPT = "prompt"
    """Named `<server>.prompts/<prompt>`."""
    RESOURCES = "resources"
    """`<server>.resources`. Its definition has the lists `resources` and `resourceTemplates`."""
    INSTRUCTIONS = "instructions"
    """`<server>.instructions`. Its definition has the `text`."""


@dataclass(frozen=True)
class Tool:
    name: str
    """Dotted: `<server>.<tool>`."""
    tier: Tier
    definition: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The MCP description of the tool, apart from its name. Read-only, and not always a `dict`."""
    destructive: bool = False
    server_id: int | None = None
    """None for a built-in tool."""
    needs: str = ""
    """A setting that the profile needs besides a grant, worded to follow "needs"."""
    unavailable: str = ""
    """Why no run may use it at present, whatever its grants."""
    also_in: tuple[Tier, ...] = ()
    """Other tiers that offer it, because its arguments decide which tier a call is in."""
    version: str = ""
    """Identifies what a call would run, such as a script's text. An approval covers only it."""
    is_personal: bool = False
    """Only the person that the run acts for may see a call's arguments."""
    beside_agent: bool = False
    """The launcher's relay makes its calls, once the gateway has admitted them."""
    named_only: bool = False
    """Only a grant that names it or its server covers it. Tier grants do not."""
    masks_results: bool = True
    """False if an admin has exempted its server. Stored secrets are hidden even then."""
    native: str = ""
    """For a call that the CLI makes itself: its kind of tool, such as `shell`, or `outside`."""
    kind: Kind = Kind.TOOL

    @property
    def upstream_name(self) -> str:
        """As its server spells it."""
        name = self.name.partition(".")[2]
        return name.removeprefix("prompts/") if self.kind is Kind.PROMPT else name

    @property
    def server(self) -> str:
        return self.name.partition(".")[0]

    @property
    def writes(self) -> bool:
        """Whether making a call twice could do harm."""
        return self.tier.writes or self.destructive

    @cached_property
    def alias(self) -> str:
        """The name that clients see, since model APIs reject dots and long names."""
        server, tool = self.server, self.upstream_name
        plain = f"{server}__{tool}"
        # "a__b.c" and "a.b__c" would both become "a__b__c", so the first gets a hash instead.
        is_unambiguous = plain.index("__") == len(server)
        if is_unambiguous and re.fullmatch(rf"[A-Za-z0-9_-]{{1,{ALIAS_LENGTH}}}", plain):
            return plain
        suffix = "_" + hashlib.sha256(self.name.encode()).hexdigest()[:10]
        return re.sub(r"[^A-Za-z0-9_-]", "_", plain)[: ALIAS_LENGTH - len(suffix)] + suffix


def dotted_name(server: str, kind: Kind, name: str) -> str:
    return f"{server}.prompts/{name}" if kind is Kind.PROMPT else f"{server}.{name}"


def is_same(one: Mapping[str, Any] | None, other: Mapping[str, Any] | None) -> bool:
    """Compares numbers as floats, because PostgreSQL gives 1e308 back as an integer."""

    def with_floats(definition: Mapping[str, Any] | None) -> Any:
        return json.loads(json.dumps(definition, default=dict), parse_int=float)

    return one == other or with_floats(one) == with_floats(other)
