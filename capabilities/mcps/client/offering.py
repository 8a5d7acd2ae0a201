"""What a server offers."""

from dataclasses import dataclass, field

from capabilities.mcps.wire import Json
from capabilities.tools import Kind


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
