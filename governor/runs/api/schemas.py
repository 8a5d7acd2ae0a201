from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from ninja import Schema
from pydantic import AfterValidator, Field, StrictBool

from agentsettings.web.api import Cursor, Input
from agentsettings.workspaces.api import HistoryQuery
from agentsettings.workspaces.placement import group_names
from capabilities.agents import Agent
from governor.protocol.outcomes import MAX_REQUESTS, REQUESTS_PER_BEAT, Failure, LineKind
from governor.protocol.plan import Plan
from governor.runs.lifecycle.resuming import Action, actions_of
from governor.runs.models import Run, Source, Status
from profiles.choices import Effort
from profiles.models.settings import MAX_TURNS
from profiles.validators import MODEL_ID

Count = Annotated[int, Field(strict=True, ge=0, le=10**11)]
Groups = Annotated[
    list[Annotated[str, Field(max_length=100)]], Field(max_length=100), AfterValidator(group_names)
]


class RunIn(Input):
    project: str | None = Field(
        None,
        description="If left out, the remote's, else `default`. Naming another project than the "
        "remote's is a 409.",
    )
    remote: str = Field("", max_length=2000, description="The git remote of its checkout.")
    profile: str | None = Field(None, description="A slug, or me/SLUG for one of your own.")
    agent: Agent | None = None
    model: Annotated[str, Field(max_length=200, pattern=f"^{MODEL_ID}$")] | None = Field(
        None, description="Outranks the profile's, unless that is Fixed."
    )
    effort: Effort | None = None
    max_turns: Annotated[int, Field(strict=True, ge=1, le=MAX_TURNS)] | None = None
    prompt: str | None = None
    backlog_item: Annotated[int, Field(strict=True, ge=1, le=2**62)] | None = Field(
        None, description="The id of the item that it works on."
    )
    worker_groups: Groups | None = Field(
        None, description="Used if neither the profile nor the project sets any."
    )
    queue: StrictBool = Field(False, description="Leave it for a runner.")
    local: StrictBool = Field(False, description="`agentsettings run` executes it.")
    interactive: StrictBool = False


class CheckoutOverlay(Input):
    """The text of the files in `.agentsettings/profiles/<slug>/`, or why they are unreadable."""

    overlay: str | None = None
    instructions: str | None = None
    problem: str | None = None


class PlanIn(RunIn):
    checkout_overlay: CheckoutOverlay | None = None


class Resumption(Input):
    prompt: str | None = None
    action: Annotated[int, Field(strict=True, ge=1)] | None = Field(
        None, description="The number of an action that the run offers."
    )


class LineIn(Input):
    kind: LineKind
    text: str = Field(max_length=8_000)


class RequestIn(Input):
    """One call to a model. The input includes cache reads and writes."""

    model: str = Field("", max_length=200, description="Empty is the plan's.")
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count = 0
    cache_write_tokens: Count = 0
    cache_write_1h_tokens: Count = Field(0, description="Those of the writes kept for an hour.")


class Heartbeat(Input):
    first: Annotated[int, Field(strict=True, ge=0, le=10**9)] = Field(
        0, description="The number of the first of `lines`, from 0, so that a repeat counts once."
    )
    lines: list[LineIn] = Field([], max_length=100)
    conversation: (
        Annotated[str, Field(max_length=100, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")] | None
    ) = Field(None, description="The CLI's id for it, which `resume` needs.")
    first_request: Annotated[int, Field(strict=True, ge=0, le=10**9)] = Field(
        0, description="The same for `requests`."
    )
    requests: list[RequestIn] = Field([], max_length=REQUESTS_PER_BEAT)
    idle: StrictBool = Field(False, description="Its CLI has exited, so a cap need not stop it.")


class Pulse(Schema):
    status: Status
    connected: bool = Field(description="Whether its agent has reached the gateway.")
    refusal: str = Field(description="The monthly caps that it has reached, if any.")


class Fallback(Input):
    model: str


class OutcomeIn(Input):
    status: Literal["succeeded", "failed", "blocked", "cancelled"]
    failure: Failure | None = None
    reason: str = Field("", max_length=500)
    answer: str = Field("", max_length=100_000)
    diff: str = Field("", max_length=500_000)
    branch: str = Field("", max_length=200)
    pull_request_body: str = Field("", max_length=100_000)
    pull_request_url: str = Field("", max_length=500, pattern=r"^(https?://\S+)?$")
    matched_globs: list[Annotated[str, Field(max_length=200)]] = Field([], max_length=40)
    turns: Annotated[int, Field(strict=True, ge=0, le=10**6)] | None = None
    cached_tokens: Count | None = None
    input_tokens: Count | None = Field(None, description="Cache reads and writes included.")
    output_tokens: Count | None = None
    cost_usd: Annotated[Decimal, Field(ge=0, le=10**6)] | None = Field(
        None, description="The CLI's own figure. Without it, the server estimates one."
    )
    requests: list[RequestIn] = Field(
        [],
        max_length=MAX_REQUESTS,
        description="Each is priced by itself. Tokens that none accounts for get the base rates "
        "of the plan's model.",
    )


class RunQuery(HistoryQuery, Cursor):
    text: str = Field("", max_length=200, description="Part of the prompt.")
    profile: str = Field("", max_length=200, description="A slug.")
    person: str = Field("", max_length=254, description="An address.")
    charged_to: str = Field("", max_length=200, description="A profile, as Usage names it.")
    team: str = Field("", max_length=200, description="The team that Usage puts its spend under.")
    model: str = Field("", max_length=200, description="A model that Usage puts its spend under.")
    status: Status | None = None
    source: Source | None = None


class RunOut(Schema):
    id: int
    status: Status = Field(
        description="A session that ended is `succeeded`, and one that fell silent is `cancelled`."
    )
    status_reason: str
    failure: str
    source: str
    trigger: str = Field(description="The name of the schedule or automation that started it.")
    workflow_run_id: int | None = Field(description="Set if it is a step of a workflow.")
    backlog_item_id: int | None
    project: str | None = Field(None, alias="project.name")
    profile: str | None = Field(
        None, alias="profile.slug", description="Null if it had none, or that has been deleted."
    )
    profile_version: int | None
    person: str = Field(alias="person.email")
    parent_id: int | None
    prompt: str
    plan: dict[str, Any]
    report: dict[str, Any] = Field(description="What the agent sent to `run.report`.")
    answer: str = Field(description="Its committed artifact, or else the agent's last message.")
    machine_id: int | None = Field(description="Set if it is a session.")
    client: str
    remote: str
    repository: str
    commit: str
    notes: list[str]
    branch: str
    diff: str
    pull_request_body: str
    pull_request_url: str
    turns: int | None
    input_tokens: int | None = Field(description="Null until some usage is reported.")
    output_tokens: int | None
    cost_usd: float | None
    cost_basis: str = Field(
        description="`reported` by the CLI, `estimated` from prices, `partial` if some requests "
        "had no price, or `unpriced`."
    )
    created_at: datetime
    ended_at: datetime | None
    actions: list[Action]

    @staticmethod
    def resolve_actions(run: Run) -> list[Action]:
        return actions_of(run)

    @staticmethod
    def resolve_profile_version(run: Run) -> int | None:
        return None if run.lost_its_profile else run.profile_version

    @staticmethod
    def resolve_plan(run: Run, context: dict[str, Any]) -> Plan:
        return run.plan_for(context["request"].auth.user)


class LaunchOut(Schema):
    id: int
    status: Status
    token: str | None = Field(
        description="The agent's, for `mcp_url`. Null unless the run is under way."
    )
    mcp_url: str
    page: str
    prompt: str
    interactive: bool
    thread: int
    conversation: str | None
    plan: dict[str, Any] = Field(
        description="What the run gets. `origins` says where each value came from, and "
        "`model_reason` why it has its model."
    )
