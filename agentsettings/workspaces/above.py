"""What the packages below the governor need from those above them, which they cannot import."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from django.db.models import QuerySet

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import ApiToken, Project, User, Workspace


@dataclass(frozen=True)
class Change:
    """The person is about to be removed or demoted by the actor, or to set a new password."""

    actor: Actor
    person: User
    reason: str = ""
    """Shown on each run that the change cancels."""


@dataclass(frozen=True)
class Holding:
    """One thing that works in a person's name, such as a token, a run or a schedule."""

    fate: str
    """What ending it does, as a sentence."""
    end: Callable[[], object]
    needs: Right = Right.RUN
    """The right that its holder must keep."""
    is_personal: bool = False
    """It is a way to act as its holder, and nobody else's work depends on it."""
    take_over: Callable[[], object] | None = None
    """Passes it to the actor, instead of ending it."""


class Contents(Protocol):
    """Everything that a workspace holds. `governor/contents.py` says what each of these does."""

    def provision(self, workspace: Workspace) -> None: ...
    def make_coder_the_default(self, owner: Actor) -> None: ...
    def fill_example(self, owner: Actor) -> None: ...
    def work_under_way(self, workspace: Workspace) -> list[str]: ...
    def shut_down(self, workspace: Workspace) -> None: ...
    def stop_for_pause(self, actor: Actor, reason: str) -> None: ...
    def go_on_after_pause(self, workspace: Workspace) -> None: ...
    def secrets_to_mask(self, workspace: Workspace) -> tuple[str, ...]: ...
    def profile_names(self, workspace: Workspace) -> QuerySet[Any, tuple[int, str]]: ...
    def has_run(self, workspace: Workspace, run_id: int) -> bool: ...
    def projects_of_runs(
        self, workspace: Workspace, run_ids: Iterable[int]
    ) -> dict[int, int | None]: ...
    def pins_of_project(self, project: Project) -> list[str]: ...
    def forget_project(self, actor: Actor, project: Project) -> None: ...
    def pins_of_profile(self, profile: Any) -> list[str]: ...
    def follow_held_tool(self, tool: Any) -> None: ...
    def held_by(self, change: Change) -> Iterable[Holding]: ...
    def end_work_of_token(self, actor: Actor, token: ApiToken) -> None: ...
    def forget_member(self, actor: Actor, person: User) -> None: ...
    def call_off_pending_work(self) -> None: ...


contents: Contents  # Set in `governor/apps.py`.
