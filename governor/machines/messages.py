"""Checking what a machine sends. `governor/protocol/machines.py` says what each field means.

A machine cannot mend an event that it has stored. So text is cut to fit, and keys that a later
release has added are ignored.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from agentsettings.common.characters import storable
from agentsettings.common.masks import LONGEST_TOKEN, mask
from agentsettings.common.text import one_line
from governor.protocol.machines import MAX_EVENTS, MAX_OPEN
from governor.protocol.outcomes import MAX_REQUESTS
from governor.protocol.repositories import without_credentials
from profiles.policy import native
from profiles.policy.rules.rule import MOST_RULES

MAX_CLIENTS = 20


def _line(length: int) -> AfterValidator:
    def tidied(text: str) -> str:
        return storable(one_line(mask(text[: length + LONGEST_TOKEN], by_name=False)))[:length]

    return AfterValidator(tidied)


def _remote(remote: str) -> str:
    return without_credentials(remote[:LONGEST_TOKEN])


def _tool(name: str) -> str:
    return native.tool_named(name).name


def _footprint(given: dict[str, Any]) -> dict[str, Any]:
    return native.footprint_as_json(native.footprint_from_json(given))


Client = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$")]
Count = Annotated[int, Field(ge=0, le=10**11)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Label = Annotated[str, _line(100)]
RuleName = Annotated[str, _line(64)]
Time = Annotated[float, Field(ge=-(10**12), le=10**12)]


class Message(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class Facts(Message):
    name: Annotated[str, Field(pattern=r"\S"), _line(100)]
    system: Label
    version: Label
    clients: dict[Client, Label] = Field(max_length=MAX_CLIENTS)


class CheckIn(Message):
    now: Time
    revision: str
    events: list[Any] = Field(max_length=MAX_EVENTS)
    """Each is checked by itself, so that a bad one holds up no other."""
    open: list[Digest] = Field(max_length=MAX_OPEN)
    facts: Any = None


class Event(Message):
    """As this class itself, one that says where it belongs but is otherwise unreadable."""

    number: Annotated[int, Field(ge=0, lt=2**63)]
    at: Time
    session: Digest


class Started(Event):
    client: Client
    conversation: Label
    remote: Annotated[str, AfterValidator(_remote), _line(500)]
    branch: Annotated[str, _line(200)]
    commit: Annotated[str, _line(64)]
    model: Annotated[str, _line(200)]
    bound: str = ""


class Called(Event):
    tool: Annotated[str, _line(300), AfterValidator(_tool)]
    arguments: dict[str, Any]
    footprint: Annotated[dict[str, Any], AfterValidator(_footprint)]
    outcome: Literal["allowed", "denied", "prompted"]
    rule: str
    rule_name: RuleName
    watched: dict[RuleName, Literal["allow", "ask", "deny"]] = Field(max_length=MOST_RULES)


class Tokens(Message):
    model: Annotated[str, _line(200)] = ""
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0
    cache_write_1h_tokens: Count = 0


class Used(Event):
    requests: list[Tokens] = Field(max_length=MAX_REQUESTS)


class Noted(Event):
    text: Annotated[str, _line(500)]


class Moved(Event):
    branch: Annotated[str, _line(200)]


class Ended(Event):
    pass


KINDS = {kind.__name__.lower(): kind for kind in Event.__subclasses__()}


def read_event(given: Any) -> Event | None:
    """None if it does not even say where it belongs."""
    kind = KINDS.get(str(given.get("kind")), Event) if isinstance(given, dict) else Event
    for model in (kind, Event):
        try:
            return model.model_validate(given)
        except ValueError:
            continue
    return None
