"""The kinds of decision. Whichever layer raises a kind declares it, by subclassing `Kind`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from django import forms
from django.db.models import QuerySet

from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Scope, User
from governor.inbox.models import Decision


@dataclass(frozen=True)
class Answer:
    approves: bool
    note: str = ""
    confirmation: str = ""
    """The deploy secret, where one is asked for."""
    for_rest_of_run: bool = False


class Kind:
    """`inbox/kinds/<name>.html` shows a row's details, with `decision` and `details(decision)`."""

    name: ClassVar[str]
    label: ClassVar[str]
    right: ClassVar[Right] = Right.MANAGE
    is_proposal: ClassVar[bool] = False
    """Nothing is waiting on it, so it may be decided in bulk."""
    ends_with_run: ClassVar[bool] = False
    changes_access: ClassVar[bool] = True
    """Whether deciding it can change what other runs may do. See `writing`."""
    verbs: ClassVar[tuple[str, str]] = ("Approve", "Reject")

    def __init_subclass__(cls) -> None:
        KINDS[cls.name] = cls()

    def is_for_its_person(self, decision: Decision) -> bool:
        """Whether the person whom its run acts for may decide it, even as a member."""
        return False

    def teammates(self, decision: Decision) -> QuerySet[User]:
        """Those who may decide it because of their teams, even as members."""
        return User.objects.none()

    def _is_teammate(self, actor: Actor, decision: Decision) -> bool:
        # This is asked of every pending row, and even an empty query set is slow to make.
        asks_a_team = bool(decision.payload.get("team_ids"))
        return asks_a_team and self.teammates(decision).contains(actor.user)

    def bar(self, actor: Actor, decision: Decision) -> str:
        """Why the actor may not decide it, even if they have the `right_to_decide`."""
        if actor.scope is not Scope.ADMIN and self._is_teammate(actor, decision):
            return "Deciding needs a token with admin scope, since an agent may hold any other."
        return ""

    def right_to_decide(self, actor: Actor, decision: Decision) -> Right:
        """A token does not stand for its person here, because their agent may hold it."""
        is_its_person = decision.person_id == actor.user.pk and actor.token_id is None
        if is_its_person and self.is_for_its_person(decision):
            return Right.RUN
        return Right.RUN if self._is_teammate(actor, decision) else self.right

    def require_decider(self, actor: Actor, decision: Decision) -> None:
        if bar := self.bar(actor, decision):
            raise Forbidden(bar)
        actor.require(self.right_to_decide(actor, decision))

    def shows_details_to(self, actor: Actor, decision: Decision) -> bool:
        """What a run said is for admins, the person whom it acts for, and a team that it asks."""
        is_own = decision.person_id in {None, actor.user.pk}
        return actor.is_admin or is_own or self._is_teammate(actor, decision)

    def details(self, decision: Decision) -> dict[str, Any]:
        return {}

    def preview(self, decision: Decision) -> dict[str, Any]:
        """The details for a list, which must stay small however large the whole is."""
        return self.details(decision)

    def controls(self, decision: Decision) -> dict[str, forms.Field]:
        """Form fields to show beside the note, or in its place. Each fills a field of `Answer`."""
        return {}

    def obstacle(self, decision: Decision) -> str:
        """Why a pending decision can only be rejected now, if that is so."""
        return ""

    def sequel(self, decision: Decision) -> str:
        """A sentence for when approving has no effect yet, such as that no agent is waiting."""
        return ""

    def check(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        """Raises if the answer is not valid. It runs before the transaction opens."""

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        """Carries out either answer, in the deciding transaction. Raising leaves it pending."""


KINDS: dict[str, Kind] = {}
