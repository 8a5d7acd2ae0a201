"""From a run's token to what that run may do right now."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from agentsettings.errors import Forbidden, Refusal
from agentsettings.workspaces import bearer
from agentsettings.workspaces.access import Actor, find_actor
from agentsettings.workspaces.models import Scope
from capabilities.catalogue import tools_of
from capabilities.tools import Tool
from governor.runs.models import Run
from profiles.errors import ProfileUnavailable
from profiles.policy import Access
from profiles.resolution import resolve_access
from profiles.selectors import may_run

HEARTBEAT_PRECISION = timedelta(minutes=1)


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
    tools: list[Tool]

    def find_tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if name in (tool.name, tool.alias)), None)


def authenticate(token: str) -> Run:
    """The running run that holds the token. Using the token is a sign of life."""
    runs = Run.objects.select_related("workspace", "project", "profile", "person")
    run = runs.filter(token_digest=bearer.digest(token)).first()
    if run is None or not run.has_live_token:
        raise Unauthenticated
    if timezone.now() - run.last_seen_at > HEARTBEAT_PRECISION:
        Run.objects.filter(pk=run.pk).update(last_seen_at=timezone.now())
    return run


def open_session(run: Run) -> Session:
    """Reads the profile as it is now, so that a change bites on the next call."""
    actor = find_actor(run.person, run.workspace.slug, Scope.RUN)
    if actor is None:
        raise Unauthenticated
    profile = run.profile
    if run.lost_its_profile or (profile and not profile.enabled):
        raise ProfileUnavailable
    if profile and not may_run(run.person, profile):
        raise Forbidden(f"{run.person} may no longer run the profile “{profile}”.")
    access = resolve_access(run.workspace, profile, run.project)
    return Session(run, actor, access, tools_of(run.workspace))
