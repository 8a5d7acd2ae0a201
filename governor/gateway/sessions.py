"""From a run's token to what that run may do right now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from django.db import connection
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, Refusal
from agentsettings.workspaces.access import Actor, find_actor, require_admitted
from agentsettings.workspaces.models import Scope, User, Workspace
from capabilities.inventory import Inventory, inventory_of
from capabilities.mcps.client.targets import Target, UpstreamError
from capabilities.mcps.resolving import target_of
from capabilities.models import McpServer, Script
from capabilities.models.secret import own_secrets_to_mask
from capabilities.tools import Kind, Tool
from governor.gateway import auditing
from governor.gateway.database import statement
from governor.protocol.plan import Plan
from governor.runs.lifecycle.revoking import PERSONAL_PROFILE_DELETED
from governor.runs.machines import machine_for, session_to_be
from governor.runs.models import ConsentToken, Run, Source, Status, TokenKind
from governor.runs.planning.access import access_now, access_of_run
from governor.runs.usage.caps import Stop, stop_for
from profiles.access.runnable import Stage, require_runnable
from profiles.policy import Access, offered
from profiles.prompt.definitions import tool_set

# A session is read afresh at least this often, which is also when its run is marked as seen.
SESSION_LIFETIME = timedelta(minutes=1)
ACCESS_PREFIX = "as_access_"
MAX_CACHED = 500
OPENED_BETWEEN_CLEANUPS = 32
REVISION_FOR_TOKEN = statement(
    """
    SELECT w.{workspace.revision}, u.{user.credentials_stamp} FROM {run.table} r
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
        super().__init__(
            "Sign in through OAuth, or send a running run's token as 'Authorization: Bearer TOKEN'."
        )


class Toolbox:
    """A workspace's tools, scripts and secrets at one revision. Its runs' sessions share it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace_id, self.revision = workspace.pk, workspace.revision
        self.inventory = inventory_of(workspace)
        self.secrets = workspace.secrets.to_mask()
        self.targets: dict[int, Target] = {}
        """Those that are the same for everyone."""

    @cached_property
    def scripts(self) -> dict[str, Script]:
        """Reads the database the first time."""
        scripts = Script.objects.filter(workspace_id=self.workspace_id)
        return {script.name: script for script in scripts}

    @cached_property
    def servers_beside(self) -> dict[str, dict[str, Any]]:
        """The settings of those that run beside the agent. Reads the database the first time."""
        servers = McpServer.objects.filter(workspace_id=self.workspace_id, beside_agent=True)
        return dict(servers.values_list("name", "config"))


@dataclass(frozen=True)
class Session:
    run: Run
    actor: Actor
    """The person whom the run acts for, with no more than `run` scope."""
    access: Access
    toolbox: Toolbox
    opened_at: datetime
    servers_beside: Mapping[str, dict[str, Any]]
    """Those that a connected machine's bridge may start. Other runs have theirs in their plans."""
    stop: Stop
    """The monthly caps that its run has reached."""
    secrets: tuple[str, ...] = field(repr=False)
    """What to mask: the workspace's secrets, and its person's."""
    own_targets: dict[int, Target] = field(default_factory=dict)
    """Those that carry its person's credentials."""
    relay: frozenset[str] | None = None
    """The servers that the relay runs, if the request comes from it."""

    @property
    def revision(self) -> int:
        return self.toolbox.revision

    @property
    def is_recent(self) -> bool:
        now = timezone.now()  # A new month resets the caps.
        return now - self.opened_at < SESSION_LIFETIME and now.month == self.opened_at.month

    @property
    def inventory(self) -> Inventory:
        return self.toolbox.inventory

    @property
    def tools(self) -> Sequence[Tool]:
        return self.inventory.of(Kind.TOOL)

    @cached_property
    def listed_tools(self) -> list[Tool]:
        tools = tool_set(self.access, self.inventory)
        if self.relay is None and (self.servers_beside or not tools.servers_beside):
            return tools.listed
        return list(filter(self.reaches, tools.listed))

    def offered(self, kind: Kind) -> list[Tool]:
        return offered(self.access, filter(self.reaches, self.inventory.of(kind)))

    def is_current(self) -> bool:
        """Asks the database. Raises `Unauthenticated` if the token no longer opens anything."""
        now = _revision_for_token(str(self.run.token_digest))
        is_unchanged = now == (self.revision, self.actor.user.credentials_stamp)
        return self.is_recent and is_unchanged and self.run.has_live_token

    def target(self, server_id: int) -> Target:
        """The server, as the run's person reaches it. Reads the database the first time."""
        if known := self.toolbox.targets.get(server_id) or self.own_targets.get(server_id):
            return known
        server = McpServer.objects.filter(pk=server_id).first()
        if server is None:
            raise UpstreamError("It has just been deleted.")
        target = target_of(server, self.actor.user.pk)
        (self.own_targets if target.person_id else self.toolbox.targets)[server_id] = target
        return target

    def reaches(self, tool: Tool) -> bool:
        """Only the relay may call tools that run beside the agent, and it may call no others."""
        if self.relay is None:
            return not tool.beside_agent
        return tool.beside_agent and tool.server in self.relay


class Sessions:
    """Caches sessions, but every request asks the database whether its own is still current.

    A change of access raises the workspace's revision, so it applies from the next call, on every
    node. A change to a person's own credentials does the same for their sessions alone.
    """

    def __init__(self) -> None:
        self._by_digest: dict[str, Session] = {}
        self._lent: dict[str, tuple[str, datetime]] = {}
        """By an OAuth access token's digest: the digest of its run's token, and its expiry."""
        self._toolboxes: WeakValueDictionary[int, Toolbox] = WeakValueDictionary()
        self._opened = count(1)

    def remembered(self, token: str) -> Session | None:
        """Unchecked, and so not to be acted on before `is_current` or `current`."""
        digest = vault.digest(token)
        return self._by_digest.get(self._stands_for(digest) or digest)

    def for_token(self, token: str) -> Session:
        digest = vault.digest(token)
        if token.startswith(ACCESS_PREFIX):
            digest = self._stands_for(digest) or self._look_up_access(digest)
        return self._for_digest(digest)

    def before_its_run(self, credential: str, project: str) -> Session:
        """What a machine's next session would be offered. Its run is not stored."""
        if (machine := machine_for(credential)) is None:
            raise Unauthenticated
        return self._open(session_to_be(machine, project))

    def before_its_agent(self, token: str) -> Session:
        """For a run's launcher, whose requests do not show that the agent has connected."""
        _revision_for_token(digest := vault.digest(token))
        return self._open(_run_with(digest))

    def current(self, session: Session) -> Session:
        """The same run's session, as things are now."""
        now = self._for_digest(str(session.run.token_digest))
        return now if session.relay is None else replace(now, relay=session.relay)

    def _stands_for(self, access: str) -> str | None:
        """It is safe to remember, because an access token is revoked only by ending its run."""
        lent = self._lent.get(access)
        return lent[0] if lent and timezone.now() < lent[1] else None

    def _look_up_access(self, access: str) -> str:
        live = ConsentToken.objects.filter(kind=TokenKind.ACCESS, expires_at__gt=timezone.now())
        found = live.filter(digest=access).values_list("consent__run__token_digest", "expires_at")
        digest, expires_at = found.first() or (None, None)
        if not (digest and expires_at):
            raise Unauthenticated
        self._lent[access] = digest, expires_at
        return digest

    def _for_digest(self, digest: str) -> Session:
        try:
            if (session := self._by_digest.get(digest)) and session.is_current():
                return session
            _revision_for_token(digest)
            session = self._by_digest[digest] = self._open(_running_run(digest))
        except Refusal:
            self._by_digest.pop(digest, None)
            raise
        if next(self._opened) % OPENED_BETWEEN_CLEANUPS == 0:
            self._keep_only_useful()
        return session

    def _keep_only_useful(self) -> None:
        """A burst of short runs would otherwise leave the worker 20 MB larger for good.

        One that another thread adds meanwhile is lost, and is simply opened again.
        """
        cached = self._by_digest.copy()
        recent = [digest for digest, session in cached.items() if session.is_recent]
        live = Run.objects.filter(token_digest__in=recent).values_list("token_digest", flat=True)
        self._by_digest = {digest: cached[digest] for digest in map(str, live[:MAX_CACHED])}
        self._lent = {}

    def _open(self, run: Run) -> Session:
        actor = find_actor(run.person, run.workspace.slug, Scope.RUN)
        if actor is None:
            raise Unauthenticated
        require_admitted(actor.user, actor.workspace)
        if run.profile or run.lost_its_profile:
            try:
                require_runnable(run.profile, run.person, Stage.UNDER_WAY)
                if run.lost_its_personal_profile:
                    raise Forbidden(PERSONAL_PROFILE_DELETED)
            except Forbidden as refusal:
                if run.pk:
                    auditing.record_refused_session(run, refusal)
                raise
        toolbox = self._toolboxes.get(run.workspace_id)
        if toolbox is None or toolbox.revision != run.workspace.revision:
            toolbox = self._toolboxes[run.workspace_id] = Toolbox(run.workspace)
        plan: Plan = run.plan
        run.plan = {**plan, "tools": ()}  # Thousands of names, which the gateway never reads.
        access = access_of_run(access_now(run), run.plan)
        beside = toolbox.servers_beside if run.source == Source.SESSION else {}
        if beside:
            access = replace(access, relayed=frozenset(beside))
        secrets = toolbox.secrets + own_secrets_to_mask(run.workspace_id, actor.user)
        return Session(run, actor, access, toolbox, timezone.now(), beside, stop_for(run), secrets)


def _revision_for_token(digest: str) -> tuple[int, int]:
    """That of its workspace, and the stamp of its person's credentials."""
    with connection.cursor() as cursor:
        cursor.execute(REVISION_FOR_TOKEN, [digest, Status.RUNNING.value])
        if row := cursor.fetchone():
            return row[0], row[1]
    raise Unauthenticated


def _run_with(digest: str) -> Run:
    runs = Run.objects.select_related("workspace", "project", "profile", "person")
    run = runs.filter(token_digest=digest).first()
    if run is None or not run.has_live_token:
        raise Unauthenticated
    return run


def _running_run(digest: str) -> Run:
    """Also marks the run as seen, since using its token shows that it is alive."""
    run = _run_with(digest)
    if not run.connected or timezone.now() - run.last_seen_at > SESSION_LIFETIME:
        run.connected, run.last_seen_at = True, timezone.now()
        run.save(update_fields=["connected", "last_seen_at"])
        run.refresh_from_db(fields=["plan"])  # Until now, a checkout's overlay could narrow it.
    return run
