"""What a connected machine and the server say to each other.

The machine judges calls by itself, under the `Policy` that it was last given. It numbers what
happens, and sends those events at each check-in until the server says that it has them.
"""

from typing import Any, Literal, NotRequired, TypedDict

# POST a `CheckIn` here, with the machine's credential as a bearer token. 401 means that the
# machine is revoked or its person is gone, or, with a `suspension`, that they must sign in first.
# `POST /api/v1/machines` issues the credential, and `DELETE /api/v1/machines/current` ends it.
CHECK_IN = "/check-in"
# How often, while a session is at work. A policy older than `FRESH_SECONDS` is asked for again.
CHECK_IN_SECONDS = 3
FRESH_SECONDS = 5
MAX_EVENTS = 200
MAX_OPEN = 500
MAX_CHECK_IN_BYTES = 4 * 1024 * 1024
# What the gateway is called in each client's settings.
SERVER_NAME = "agentsettings"


class Numbered(TypedDict):
    number: int
    """It only grows, so that the server can store each event once."""
    at: float
    """By the machine's clock."""
    session: str
    """The SHA-256, in hex, of the run's token. The machine makes the token, and never sends it
    here, so a session can start while the server is away."""


class Started(Numbered):
    kind: Literal["started"]
    client: str
    conversation: str
    remote: str
    """Without a password. This and the next two are empty outside a checkout."""
    branch: str
    commit: str
    model: str
    bound: NotRequired[str]
    """The `Terms.id` that it began under, if it could not wait for the server."""


class Called(Numbered):
    """The machine's verdict on a call. One that waits for the inbox is audited by the gateway."""

    kind: Literal["called"]
    tool: str
    arguments: dict[str, Any]
    footprint: dict[str, Any]
    outcome: Literal["allowed", "denied", "prompted"]
    rule: str
    rule_name: str
    watched: dict[str, str]


class Tokens(TypedDict):
    """The fields of a `Request` in `outcomes.py`, for one request to a model."""

    model: str


class Used(Numbered):
    kind: Literal["used"]
    requests: list[Tokens]


class Noted(Numbered):
    """Something of the profile that this session does not honour, to be shown on its run."""

    kind: Literal["noted"]
    text: str


class Moved(Numbered):
    """It now works on another branch, which is not the default one."""

    kind: Literal["moved"]
    branch: str


class Ended(Numbered):
    kind: Literal["ended"]


Event = Started | Called | Used | Noted | Moved | Ended


class Facts(TypedDict):
    """For the Machines page."""

    name: str
    system: str
    version: str
    clients: dict[str, str]
    """The version of each connected client, or "" if it does not say."""


class CheckIn(TypedDict):
    now: float
    """The machine's clock, from which the server corrects its events' times."""
    revision: str
    """That of the policy which the machine holds, or ""."""
    events: list[Event]
    open: list[str]
    """Its sessions that are still going. One that was closed for its silence carries on."""
    facts: NotRequired[Facts]


class Terms(TypedDict):
    """What a session is held to."""

    id: str
    profile: str | None
    access: dict[str, Any]
    """For `profiles.policy.portable.access_from_json`."""
    prompt: str
    fixed_model: str | None
    refusal: str
    """Unless it is empty, why every call is refused: the profile is disabled, say."""


class Project(TypedDict):
    name: str
    repository: str
    terms: Terms
    """For a session that starts in it while the server is away."""


class Policy(TypedDict):
    revision: str
    offline_hours: int
    projects: list[Project]
    """A checkout belongs to the first whose repository has its remote's `repository_key`."""
    elsewhere: str
    """The name of the project, among those, that every other folder belongs to."""


class Standing(TypedDict):
    run: int
    is_running: bool
    """If not, its terms have a refusal."""
    terms: Terms


class CheckedIn(TypedDict):
    delivered: int
    """The number of the last event just sent, or 0. Those up to it need not be sent again."""
    policy: NotRequired[Policy]
    """If the machine's is out of date."""
    sessions: NotRequired[dict[str, Standing]]
    """Those that have just started or been stopped, and all open ones with a new policy."""
