"""From a run's token to what that run may do right now."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.workspaces.access import Actor, find_actor
from agentsettings.workspaces.models import Scope, Workspace
from capabilities.inventory import tools_of
from capabilities.mcps.client.targets import Target, UpstreamError, target_of
from capabilities.models import McpServer, Script
from capabilities.tools import Tool
from governor.gateway import database
from governor.runs.models import Run
from governor.runs.planning.access import access_now, access_of_run
from profiles.access.runnable import Stage, require_runnable
from profiles.policy import Access

# A session is read afresh at least this often, which is also when its run is marked as seen.
SESSION_LIFETIME = timedelta(minutes=1)
MAX_CACHED = 1_000


class Toolbox:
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


class Unauthenticated(Refusal):
    status = 401

    def __init__(self) -> None:
        super().__init__("Send the token of a running run as 'Authorization: Bearer <token>'.")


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
        """A tool beside the agent is called through the relay, and no other is."""
        if self.relay is None:
            return not tool.beside_agent
        return tool.beside_agent and tool.server in self.relay


class SessionRefused(Forbidden):
    def __init__(self, run: Run, reason: object) -> None:
        super().__init__(str(reason))
        self.run = run


class Sessions:
    """Remembers sessions, but asks the database on every request whether they still hold.

    Any change in a workspace moves its revision, so it bites on the next call, on every node.
    """

    def __init__(self) -> None:
        self._by_digest: dict[str, Session] = {}
        self._toolboxes: dict[int, Toolbox] = {}

    def for_token(self, token: str) -> Session:
        digest = vault.digest(token)
        revision = database.revision_for_token(digest)
        if revision is None:
            raise Unauthenticated
        session = self._by_digest.get(digest)
        if session is None or not _still_holds(session, revision):
            if len(self._by_digest) >= MAX_CACHED:
                self._by_digest, self._toolboxes = {}, {}
            session = self._by_digest[digest] = self._open(_running_run(digest))
        return session

    def reopen(self, session: Session) -> Session:
        """The same run's session, as things are now."""
        digest = str(session.run.token_digest)
        if database.revision_for_token(digest) is None:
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


def _still_holds(session: Session, revision: int) -> bool:
    is_recent = timezone.now() - session.opened_at < SESSION_LIFETIME
    return is_recent and session.toolbox.revision == revision and session.run.has_live_token


def _running_run(digest: str) -> Run:
    """Using the token is a sign of life."""
    runs = Run.objects.select_related("workspace", "project", "profile", "person")
    run = runs.filter(token_digest=digest).first()
    if run is None or not run.has_live_token:
        raise Unauthenticated
    if not run.connected or timezone.now() - run.last_seen_at > SESSION_LIFETIME:
        run.connected, run.last_seen_at = True, timezone.now()
        run.save(update_fields=["connected", "last_seen_at"])
    return run
