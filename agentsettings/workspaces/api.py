"""The API's routes for terminal logins, the workspace, its projects and its audit log."""

import re
from datetime import date, datetime
from typing import Annotated, Any

from allauth.account.adapter import get_adapter
from django.core.exceptions import ValidationError
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Field, Query, Router, Schema, Status
from pydantic import AfterValidator, BeforeValidator
from pydantic_core import PydanticCustomError

from agentsettings.common.autonomy import Axis, Effect, Level
from agentsettings.web.api import Cursor, Feed, Input, Page, Window
from agentsettings.web.exports import Format, export
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.audit_search import (
    BACKWARDS,
    EXPORT_COLUMNS,
    LARGEST_ID,
    MAX_REMOTE,
    Filters,
    Search,
    with_places,
)
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.models import Project, Scope, Workspace
from agentsettings.workspaces.models.audit import Outcome, action_wordings
from agentsettings.workspaces.models.workspace import MAX_OFFLINE_HOURS
from agentsettings.workspaces.placement import group_names
from agentsettings.workspaces.services import pausing, tokens, workspaces

router = Router(tags=["workspace"])
manage = Token(Right.MANAGE)

Overrides = dict[Axis, Effect] | None


class WorkspaceChanges(Input):
    name: str = ""
    autonomy_level: Level = Level.TRUSTED
    autonomy_overrides: Overrides = None
    offline_hours: int = Field(
        24,
        strict=True,
        ge=0,
        le=MAX_OFFLINE_HOURS,
        description="How long a connected machine goes on without the server.",
    )


class WorkspaceOut(Schema):
    slug: str
    name: str
    autonomy_level: Level
    autonomy_overrides: Overrides
    offline_hours: int
    paused: bool
    pause_reason: str
    paused_by: str
    paused_at: datetime | None

    @staticmethod
    def resolve_paused(workspace: Workspace) -> bool:
        return workspace.paused_at is not None


class PauseIn(Input):
    reason: str = ""


class ProjectChanges(Input):
    description: str = ""
    repository: str = Field(
        "", description="Its git remote. Sessions in a checkout of it belong to this project."
    )
    base_branch: str = ""
    profile: str | None = Field(None, description="A slug. Null is the workspace default.")
    trusted: bool = Field(
        False,
        description="Launched runs read the checkout's overlay, and the repository's own CLI "
        "settings, which can run commands.",
    )
    required_worker_groups: Annotated[list[str], AfterValidator(group_names)] | None = None
    autonomy_level: Level | None = Field(None, description="Null is the workspace's.")
    autonomy_overrides: Overrides = None


class ProjectIn(ProjectChanges):
    name: str


class ProjectOut(Schema):
    name: str
    description: str
    repository: str
    base_branch: str
    profile: str | None = Field(None, alias="profile.slug")
    trusted: bool
    required_worker_groups: list[str] | None
    autonomy_level: Level | None
    autonomy_overrides: Overrides


class AuditEventOut(Schema):
    id: int
    created_at: datetime = Field(
        description="When it happened. For a call on a connected machine, that is the machine's "
        "word."
    )
    arrived_at: datetime | None = Field(
        description="Set if the event reached the server over a minute late."
    )
    actor: str
    action: str
    target: str
    detail: dict[str, Any] = Field(
        description="A call has these keys, where they apply: `arguments` (masked, and cut at "
        "4,000 characters), `footprint` (the programs, files and hosts that it "
        "names), `rule`, `watched` (what each watched rule would have done), "
        "`approved_by`, `decision` (its id in the inbox) and `error`."
    )
    run_id: int | None
    profile_id: int | None
    profile_version: int | None
    rule: str = Field(description="What decided the call, in words.")
    outcome: str = Field(
        description="A call is `allowed`, `failed`, `denied`, `over_budget` or `prompted` (the "
        "CLI asked its own person). A request to a person is `held`, and then "
        "`approved` or `denied`. A check ends as `pass` or `block`. In logs from "
        "0.1.0, `unattended` is a call that went ahead although its level would ask."
    )
    project: str = Field(description="Read from its run, and so not covered by the log's seals.")
    repository: str = Field(description="Read from its run, like `project`.")
    rule_name: str = Field(description="The name of the rule that decided, if one did.")
    approved_by: str
    amends: int | None = Field(
        description="On `audit.amended`, the id of the sealed event whose outcome changed."
    )


def _day(text: Any) -> Any:
    """Pydantic would also take a timestamp, or midnight in any zone as that day in UTC."""
    if isinstance(text, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        raise PydanticCustomError("day", "Give a day in UTC, as 2026-03-01")
    return text


Day = Annotated[date, BeforeValidator(_day)]


class HistoryQuery(Schema):
    """The filters that the audit log and the list of runs share."""

    q: str = Field("", max_length=200, description="Words in a tool, its arguments or the reason.")
    since: Day | None = Field(None, description="The first day, in UTC.")
    until: Day | None = Field(None, description="The last day, in UTC.")
    project: str = Field("", max_length=200, description="A name, even of a deleted project.")
    repository: str = Field("", max_length=MAX_REMOTE, description="A remote, or `owner/name`.")
    rule: str = Field("", max_length=200, description="The name of the rule that decided.")
    outcome: Outcome | None = None

    def given(self) -> dict[str, Any]:
        if self.since and self.until and self.until < self.since:
            raise ValidationError({"until": BACKWARDS})
        given = self.model_dump(exclude={*Cursor.model_fields, "format"}, exclude_none=True)
        return {name: v.strip() if isinstance(v, str) else v for name, v in given.items()}


class AuditFilters(HistoryQuery):
    person: str = Field("", max_length=254, description="An address, or part of one.")
    action: str = Field("", description="Such as `tool.called` or `profile.updated`.")
    profile: int | None = Field(None, ge=1, le=LARGEST_ID, description="A profile's id.")
    run: int | None = Field(None, ge=1, le=LARGEST_ID, description="A run's id.")


class AuditQuery(AuditFilters, Cursor):
    pass


class AuditExportQuery(AuditFilters):
    format: Format = "csv"


class LoginIn(Input):
    machine: str
    scope: Scope = Scope.RUN


class LoginOut(Schema):
    code: str
    secret: str
    expires_in: int


class LoginSecret(Input):
    secret: str


@router.post("/logins", response={201: LoginOut}, auth=None)
def start_login(request: HttpRequest, body: LoginIn) -> Status[LoginOut]:
    """Begins `agentsettings login`. Its person confirms the `code` at `/terminal`.

    A code lasts ten minutes and works once. The reply is 429 when too many logins are waiting.
    """
    address = get_adapter().get_client_ip(request)
    login, secret = tokens.login_start(machine=body.machine, scope=body.scope, address=address)
    expires_in = tokens.LOGIN_LIFETIME.seconds
    return Status(201, LoginOut(code=login.code, secret=secret, expires_in=expires_in))


@router.post("/logins/collect", response=tokens.Answer, auth=None)
def collect_login(request: HttpRequest, body: LoginSecret) -> tokens.Answer:
    """Asks whether the login was confirmed. If it was, the reply has its token, once."""
    return tokens.login_collect(body.secret)


@router.get("/workspace", response=WorkspaceOut, auth=Token(Right.READ, services=True))
def get_workspace(request: ApiRequest) -> Workspace:
    return request.auth.workspace


@router.patch("/workspace", response=WorkspaceOut, auth=manage)
def update_workspace(request: ApiRequest, body: WorkspaceChanges) -> Workspace:
    changes = body.model_dump(mode="json", exclude_unset=True)
    return workspaces.workspace_update(request.auth, **changes)


@router.post("/workspace/pause", response=WorkspaceOut, auth=manage)
def pause_workspace(request: ApiRequest, body: PauseIn = PauseIn()) -> Workspace:  # noqa: B008
    """Refuses every call and launch, and stops headless runs.

    Until the pause is lifted, a launch is a 409, webhook deliveries are refused, and queued runs
    and schedules wait.
    """
    return pausing.workspace_pause(request.auth, reason=body.reason)


@router.post("/workspace/unpause", response=WorkspaceOut, auth=manage)
def unpause_workspace(request: ApiRequest) -> Workspace:
    """Open sessions carry on, queued runs start, and a schedule that fell due fires once."""
    return pausing.workspace_unpause(request.auth)


@router.get("/projects", response=Page[ProjectOut])
def list_projects(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(request.auth.workspace.projects.select_related("profile"))


@router.post("/projects", response={201: ProjectOut}, auth=manage)
def create_project(request: ApiRequest, body: ProjectIn) -> Status[Project]:
    return Status(201, workspaces.project_create(request.auth, **_values_of(request, body)))


@router.get("/projects/{name}", response=ProjectOut)
def get_project(request: ApiRequest, name: str) -> Project:
    return workspaces.project_named(request.auth, name)


@router.patch("/projects/{name}", response=ProjectOut, auth=manage)
def update_project(request: ApiRequest, name: str, body: ProjectChanges) -> Project:
    return workspaces.project_update(request.auth, name, **_values_of(request, body))


def _values_of(request: ApiRequest, body: ProjectChanges) -> dict[str, Any]:
    values = body.model_dump(mode="json", exclude_unset=True)
    if body.profile is not None:
        values["profile"] = request.auth.workspace.profiles.filter(
            slug=body.profile.lower()
        ).first()
        if values["profile"] is None:
            raise ValidationError({"profile": "There is no such profile in this workspace."})
    return values


@router.delete("/projects/{name}", response={204: None}, auth=manage)
def delete_project(request: ApiRequest, name: str) -> Status[None]:
    """Deletes its rules and cap too. While something needs it, a 409 lists the `blockers`."""
    workspaces.project_delete(request.auth, name)
    return Status(204, None)


@router.get("/audit", response=Feed[AuditEventOut], auth=manage)
def list_audit_events(request: ApiRequest, query: Query[AuditQuery]) -> dict[str, Any]:
    """Events in the order in which they arrived, newest first.

    With `count=false`, one request looks through at most 100,000 events. So a reply can be short or
    empty while `older` is not null: send that as `before` to search on.

    Only owners get the events whose action starts with `governor.`.
    """
    search = Search(request.auth, Filters(**query.given()))
    if query.count or query.offset:
        reply = query.of(search.everything())
    else:
        found = search.page(query.limit, before=query.before)
        reply = {"items": found.items, "count": None, "older": found.older}
    with_places(request.auth.workspace, reply["items"])
    return reply


@router.get("/audit/export", auth=manage)
def export_audit_events(
    request: ApiRequest, query: Query[AuditExportQuery]
) -> StreamingHttpResponse:
    """Streams every event that matches, as CSV or JSON lines.

    CSV is for spreadsheets: it has a byte-order mark, puts an apostrophe before anything that could
    run as a formula, and cuts a cell at 32,000 characters. JSON lines have the exact values.
    """
    filters = Filters(**query.given())
    # An empty file would say that it never happened.
    if filters.action and filters.action not in action_wordings():
        raise ValidationError({"action": "There is no such action. One is tool.called."})
    batches = Search(request.auth, filters).batches()
    name = f"{request.auth.workspace.slug}-audit"
    return export(request, name, EXPORT_COLUMNS, batches, query.format)
