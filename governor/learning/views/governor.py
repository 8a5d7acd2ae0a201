"""The Governor view: what the governor knows of a profile, as far as one person may see it."""

from dataclasses import dataclass
from functools import cached_property

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.web.diff import FieldDiff
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Role
from agentsettings.workspaces.pages import page
from governor.inbox.models import Status
from governor.inbox.selectors import Row, VerdictForm, visible_decisions
from governor.inbox.services import decision_take, get_decision
from governor.learning.freezing import freeze_lift, freeze_of
from governor.learning.golden.evaluations import Summary, evaluation_under_way, latest_summary
from governor.learning.models import Evaluation, Rollout, Watch
from governor.learning.proposals import ProfileProposal
from governor.learning.ratings import run_rate
from governor.learning.rollouts.standings import RolloutStanding, latest_rollout, standing_of
from governor.learning.selection import Standing, standings_of
from governor.learning.views import charts
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.settings_diff import settings_diff

RATINGS = {"good": True, "bad": False}


@dataclass
class Overview:
    """What the page and the API show. Each part is worked out only if it is asked for."""

    actor: Actor
    profile: Profile

    def __post_init__(self) -> None:
        if not self.actor.is_admin:
            raise Forbidden("Only a workspace owner or admin may read this. Your role is member.")

    @property
    def shows_drift(self) -> bool:
        return self.actor.role is Role.OWNER

    @cached_property
    def freeze(self) -> Watch | None:
        return freeze_of(self.profile) if self.shows_drift else None

    @cached_property
    def proposals(self) -> list[Row]:
        pending = visible_decisions(self.actor, status=Status.PENDING, kind=ProfileProposal.name)
        return [Row(self.actor, each) for each in pending.filter(profile=self.profile).reverse()]

    @cached_property
    def rollout(self) -> Rollout | None:
        return latest_rollout(self.profile)

    @cached_property
    def rollout_standing(self) -> RolloutStanding | None:
        return standing_of(self.rollout) if self.rollout else None

    @cached_property
    def rollout_changes(self) -> list[FieldDiff]:
        return settings_diff(self.rollout.before, self.rollout.changes) if self.rollout else []

    @cached_property
    def evaluation(self) -> Summary | None:
        return latest_summary(self.profile)

    @cached_property
    def evaluation_under_way(self) -> Evaluation | None:
        return evaluation_under_way(self.profile)

    @cached_property
    def models(self) -> list[Standing]:
        return standings_of(self.profile)

    @property
    def borrows(self) -> bool:
        return any(row.borrowed_runs for row in self.models)

    @cached_property
    def history(self) -> charts.History | None:
        return charts.history_of(self.profile, with_drift=self.shows_drift)


@page(get=Right.READ)
def governor_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    overview = Overview(actor, profile) if actor.is_admin else None
    context = {"view": "profile_governor", "profile": profile, "overview": overview}
    return render_page(request, "learning/governor.html", context)


@page(post=Right.OWN)
def lift(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    freeze_lift(actor, get_profile(actor, pk=profile_id))
    messages.success(request, "Lifted the freeze.")
    return redirect(actor.workspace.url("profile_governor", profile_id))


@page(post=Right.OWN)
def decide(request: HttpRequest, actor: Actor, proposal_id: int) -> HttpResponse:
    proposal, form = get_decision(actor, proposal_id), VerdictForm(request.POST)
    if proposal.kind != ProfileProposal.name or proposal.profile_id is None:
        raise NotFound("There is no such proposal.")
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    taken = decision_take(actor, proposal_id, form.answer())
    messages.success(request, f"{taken.get_status_display()}: {taken}")
    return redirect(actor.workspace.url("profile_governor", proposal.profile_id))


@page(post=Right.RUN)
def rate(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    rating = request.POST.get("rating", "")
    if rating not in RATINGS:
        raise ValidationError("Press Good or Bad.")
    run_rate(actor, run_id, success=RATINGS[rating])
    messages.success(request, f"Rated run {run_id} as {rating}.")
    return redirect(actor.workspace.url("run", run_id))
