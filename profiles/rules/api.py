from datetime import datetime
from typing import Any, Literal

from ninja import Field, Query, Router, Schema, Status

from agentsettings.common.autonomy import Effect
from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.services.workspaces import project_named
from profiles.models import StoredRule
from profiles.policy.rules import Approver, Mode
from profiles.rules import services
from profiles.rules.explaining import explain
from profiles.rules.replay import replay
from profiles.selectors import get_profile

router = Router(tags=["rules"])
manage = Token(Right.MANAGE)
CONDITION = "Any of commands, does, paths, hosts, arguments and read_only_sql."


class RuleChanges(Input):
    name: str = ""
    effect: Effect = Effect.DENY
    tools: list[str] | Literal["*"] = []
    when: dict[str, Any] | None = Field(None, description=CONDITION)
    unless: dict[str, Any] | None = Field(None, description=CONDITION)
    reason: str = Field("", description="What the agent is told when it is refused.")
    approver: str = Field(Approver.ADMIN.value, description="admin, person or team:NAME.")
    mode: Mode = Field(
        Mode.ENFORCE, description="`watch` only records what the rule would have done."
    )
    project: str | None = Field(None, description="A project's name. Null is every project.")
    profile: str | None = Field(None, description="A profile's slug. Null is every profile.")

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class RuleDraft(RuleChanges):
    effect: Effect
    tools: list[str] | Literal["*"]


class RuleIn(RuleDraft):
    name: str


class RuleOut(Schema):
    name: str
    effect: Effect
    tools: list[str]
    when: dict[str, Any]
    unless: dict[str, Any]
    reason: str
    approver: str
    mode: Mode
    project: str | None = Field(None, alias="project.name")
    profile: str | None = Field(None, alias="profile.slug")


class ExampleOut(Schema):
    id: int = Field(description="Of its event in the audit log.")
    created_at: datetime
    person: str = Field(alias="actor")
    run_id: int | None
    tool: str = Field(alias="target")
    arguments: Any = Field(None, alias="detail.arguments")
    outcome: str


class ReplayOut(Schema):
    matched: int
    examples: list[ExampleOut] = Field(description="The newest ten matches.")
    people: dict[str, int] = Field(description="The matches, counted by person.")
    went_ahead: int = Field(description="How many of the matches were made at the time.")
    examined: int = Field(description="The calls that were looked at.")
    unjudged: int = Field(
        description="Those among them whose arguments the log does not hold whole."
    )
    stopped_early: bool = Field(description="The log was too long, so older calls were left out.")


class CallIn(Input):
    tool: str = Field(min_length=1, max_length=400)
    arguments: dict[str, Any] = Field(
        {},
        description="Give `native.shell` a `command`, `native.read` and `native.edit` a `path`, "
        "and `native.web` a `url`.",
    )
    project: str | None = None


class VerdictOut(Schema):
    effect: Effect
    rule: str = Field(description="The name of the rule that decided, or else what did, in words.")
    reason: str = Field(description="What the agent would be told of a refusal or a wait.")
    approver: Approver | None
    teams: list[str] = Field(description="Those that rules ask.")
    watched: dict[str, Effect] = Field(
        description="What each watched rule would have done, by its name."
    )


@router.get("/rules", response=Page[RuleOut])
def list_rules(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(services.rules_of(request.auth.workspace))


@router.post("/rules", response={201: RuleOut}, auth=manage)
def create_rule(request: ApiRequest, body: RuleIn) -> Status[StoredRule]:
    return Status(201, services.rule_create(request.auth, body.given()))


@router.post("/rules/replay", response=ReplayOut, auth=manage)
def replay_rule(request: ApiRequest, body: RuleDraft) -> dict[str, Any]:
    """What the rule would have matched in the last 30 days. Saves nothing.

    It reads the audit log, so it sees arguments after masking.
    """
    found = replay(request.auth, body.given())
    return vars(found) | {"people": dict(found.people.most_common())}


@router.get("/rules/{name}", response=RuleOut)
def read_rule(request: ApiRequest, name: str) -> StoredRule:
    return services.rule_named(request.auth, name)


@router.patch("/rules/{name}", response=RuleOut, auth=manage)
def update_rule(request: ApiRequest, name: str, body: RuleChanges) -> StoredRule:
    """It can change the `name`. A `when` or `unless` is replaced whole."""
    return services.rule_update(request.auth, name, body.given())


@router.delete("/rules/{name}", response={204: None}, auth=manage)
def delete_rule(request: ApiRequest, name: str) -> Status[None]:
    """An upgrade never brings back a starter rule that was deleted."""
    services.rule_delete(request.auth, name)
    return Status(204, None)


@router.post("/profiles/{slug}/explain", response=VerdictOut)
def explain_call(request: ApiRequest, slug: str, body: CallIn) -> dict[str, Any]:
    """The verdict that a call would get. Runs nothing.

    It is judged on a made-up machine with no files, whose checkout is `/home/dev/project` on the
    branch `feature`. Budgets and personal overlays are left out.
    """
    actor = request.auth
    project = project_named(actor, body.project) if body.project else None
    profile = get_profile(actor, slug=slug)
    verdict = explain(actor, profile, project, body.tool, body.arguments).verdict
    return {
        "effect": verdict.effect,
        "rule": verdict.rule_name or verdict.rule,
        "reason": "" if verdict.effect is Effect.ALLOW else verdict.remedy,
        "approver": verdict.approver if verdict.effect is Effect.ASK else None,
        "teams": verdict.teams,
        "watched": dict(verdict.watched),
    }
