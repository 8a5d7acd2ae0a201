"""From a run's token to what that run may do right now."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.db import connection
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.workspaces.access import Actor, find_actor
from agentsettings.workspaces.models import Scope, User, Workspace
from capabilities.inventory import tools_of
from capabilities.mcps.client.targets import Target, UpstreamError, target_of
from capabilities.models import McpServer, Script
from capabilities.tools import Tool
from governor.gateway.database import statement
from governor.runs.models import Run, Status
from governor.runs.planning.access import access_now, access_of_run
from profiles.access.runnable import Stage, require_runnable
from profiles.policy import Access

# A session is read afresh at least this often, which is also when its run is marked as seen.
SESSION_LIFETIME = timedelta(minutes=1)
MAX_CACHED = 1_000
REVISION_FOR_TOKEN = statement(
    """
    SELECT w.{workspace.revision} FROM {run.table} r
    JOIN {workspace.table} w ON w.{workspace.id} = r.{run.workspace}
    JOIN {user.table} u ON u.{user.id} = r.{run.person}
    WHERE r.{run.token_digest} = %s AND r.{run.status} = %s AND u.{user.is_active}
    """,
    run=Run,
    workspace=Workspace,
    user=User,
)


class Unauthenticated(Refusal):
    status = 401

    def __init__(self) -> None:
        super().__init__("Send the token of a running run as 'Authorization: Bearer <token>'.")


class SessionRefused(Forbidden):
    def __init__(self, run: Run, reason: object) -> None:
        super().__init__(str(reason))
        self.run = run


class Toolbox:
    """A workspace's tools, scripts and secrets at one revision. Its runs' sessions share it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace_id, self.revision = workspace.pk, workspace.revision
        self.tools = tools_of(workspace)
        self.secrets = workspace.secrets.to_mask()
        self._by_name = {name: tool for tool in self.tools for name in (tool.alias, tool.name)}
        self._targets: dict[int, Target] = {}

    @cached_property
    def scripts(self) -> dict[str, Script]:
        """Reads the database the first time."""
        scripts = Script.objects.filter(workspace_id=self.workspace_id)
        return {script.name: script for script in scripts}

    def find(self, name: str) -> Tool | None:
        return self._by_name.get(name)

    def target(self, server_id: int) -> Target:
        """Reads the database the first time."""
        if server_id not in self._targets:
            server = McpServer.objects.filter(pk=server_id).first()
            if server is None:
                raise UpstreamError("It has just been deleted.")
            self._targets[server_id] = target_of(server)
        return self._targets[server_id]


@dataclass(frozen=True)
class Session:
    run: Run
    actor: Actor
    """The person whom the run acts for, with no more than `run` scope."""
    access: Access
    toolbox: Toolbox
    opened_at: datetime
    relay: frozenset[str] | None = None
    """The servers that the relay runs, if the request comes from it."""

    @property
    def tools(self) -> list[Tool]:
        return self.toolbox.tools

    def reaches(self, tool: Tool) -> bool:
        """Only the relay may call tools that run beside the agent, and it may call no others."""
        if self.relay is None:
            return not tool.beside_agent
        return tool.beside_agent and tool.server in self.relay


class Sessions:
    """Caches sessions, but asks the database on every request whether they are still current.

    Any change in a workspace raises its revision, so it applies from the next call, on every node.
    """

    def __init__(self) -> None:
        self._by_digest: dict[str, Session] = {}
        self._toolboxes: dict[int, Toolbox] = {}

    def for_token(self, token: str) -> Session:
        digest = vault.digest(token)
        revision = _revision_for_token(digest)
        if revision is None:
            raise Unauthenticated
        session = self._by_digest.get(digest)
        if session is None or not _is_current(session, revision):
            if len(self._by_digest) >= MAX_CACHED:
                self._by_digest, self._toolboxes = {}, {}
            session = self._by_digest[digest] = self._open(_running_run(digest))
        return session

    def reopen(self, session: Session) -> Session:
        """The same run's session, as things are now."""
        digest = str(session.run.token_digest)
        if _revision_for_token(digest) is None:
            raise Forbidden("The run has ended.")
        return replace(self._open(_running_run(digest)), relay=session.relay)

    def _open(self, run: Run) -> Session:
        actor = find_actor(run.person, run.workspace.slug, Scope.RUN)
        if actor is None:
            raise Unauthenticated
        if run.profile or run.lost_its_profile:
            try:
                require_runnable(run.profile, run.person, Stage.UNDER_WAY)
            except Forbidden as refusal:
                raise SessionRefused(run, refusal) from None
        toolbox = self._toolboxes.get(run.workspace_id)
        if toolbox is None or toolbox.revision != run.workspace.revision:
            toolbox = self._toolboxes[run.workspace_id] = Toolbox(run.workspace)
        access = access_now(run)
        return Session(run, actor, access_of_run(access, run.plan), toolbox, timezone.now())


def _revision_for_token(digest: str) -> int | None:
    """The revision of the token's workspace, or None if the token opens nothing."""
    with connection.cursor() as cursor:
        cursor.execute(REVISION_FOR_TOKEN, [digest, Status.RUNNING.value])
        row = cursor.fetchone()
    return row[0] if row else None


def _is_current(session: Session, revision: int) -> bool:
    is_recent = timezone.now() - session.opened_at < SESSION_LIFETIME
    return is_recent and session.toolbox.revision == revision and session.run.has_live_token


def _running_run(digest: str) -> Run:
    """Also marks the run as seen, since using its token shows that it is alive."""
    runs = Run.objects.select_related("workspace", "project", "profile", "person")
    run = runs.filter(token_digest=digest).first()
    if run is None or not run.has_live_token:
        raise Unauthenticated
    if not run.connected or timezone.now() - run.last_seen_at > SESSION_LIFETIME:
        run.connected, run.last_seen_at = True, timezone.now()
        run.save(update_fields=["connected", "last_seen_at"])
    return run
