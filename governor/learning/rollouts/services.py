"""Starting a rollout, weighing its evidence, and each of the ways in which it ends."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agentsettings.common.characters import dollars
from agentsettings.common.errors import Conflict, explain
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, begin_change, lock_workspace, writing
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.pacing import giving_way
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Audience, Decision
from governor.inbox.notifications.delivery import notify
from governor.inbox.services import decision_raise, decision_take, withdraw
from governor.learning.freezing import DRIFT, freeze_lift, freeze_of
from governor.learning.models import Rollout, RolloutAction, RolloutStatus
from governor.learning.rollouts import sequential, standings
from governor.learning.rollouts.sequential import Outcome, Sample, Tally
from governor.learning.rollouts.standings import running_rollout
from governor.runs.audit import SYSTEM
from governor.runs.models import Status
from governor.runs.planning.access import as_proposed
from governor.runs.planning.sides import TRIABLE, aspects_of, rolled_back
from profiles import cleaning
from profiles.choices import BasePrompt
from profiles.models import SETTINGS, Profile
from profiles.selectors import get_profile
from profiles.services.editing import profile_create, profile_update
from profiles.settings_diff import settings_diff

LONGEST = timedelta(days=30)
TIME_TO_DECIDE = timedelta(days=7)
MOST_HISTORY = 300
NOT_TRIABLE = "Only the prompt, the model and the effort can be tried on a share of runs."
REJECTED = "It was rejected in the inbox."
FINDINGS = {
    "worse": "It succeeded less often",
    "dearer": "It cost more without doing better",
    "better": "It did better",
    "equal": "It did about as well",
    "undecided": "The evidence does not settle it",
}


def rollout_start(
    actor: Actor,
    profile: Profile,
    changes: Mapping[str, Any],
    percent: int,
    *,
    origin: Decision | None = None,
) -> Rollout:
    with writing(actor, Right.MANAGE):
        profile = get_profile(actor, pk=profile.pk)
        if not 1 <= percent <= 99:
            raise ValidationError({"percent": "Choose from 1 to 99, so that both sides get runs."})
        changes = _cleaned(profile, changes)
        if not profile.enabled:
            raise Conflict(f"“{profile}” is disabled, so it has no runs to try a change on.")
        if running_rollout(profile):
            raise Conflict(f"“{profile}” already has a rollout. Stop that one first.")
        rollout = profile.rollouts.create(
            version=profile.version,
            before=profile.values(changes),
            changes=changes,
            percent=percent,
            history=_history(profile, changes),
            origin=origin,
            started_by=actor.user.email,
            ends_at=timezone.now() + LONGEST,
        )
        detail = {"percent": percent, "before": rollout.before, "after": changes}
        _record(rollout, actor.user.email, RolloutAction.STARTED, detail)
    return rollout


def rollout_stop(actor: Actor, profile: Profile) -> Rollout:
    with writing(actor, Right.MANAGE):
        rollout = _require_running(actor, profile)
        _end(rollout, RolloutStatus.ROLLED_BACK, "It was stopped.", by=actor.user.email)
    return rollout


def rollout_promote(actor: Actor, profile: Profile) -> Rollout:
    """Promotes it now, whether or not the test has proposed that."""
    with writing(actor, Right.MANAGE):
        rollout = _require_running(actor, profile)
        if rollout.origin_id:
            actor.require(Right.OWN)
        if rollout.promotion_id:
            decision_take(actor, rollout.promotion_id, Answer(approves=True))
            rollout.refresh_from_db()
        elif obstacle := _obstacle_to_promoting(rollout):
            raise Conflict(obstacle)
        else:
            _promote(actor, rollout, "It was promoted before its test had ended.")
    return rollout


def weigh(rollout_id: int | None) -> None:
    """After each outcome, and each change to one. Call it with the workspace locked."""
    running = Rollout.objects.filter(status=RolloutStatus.RUNNING).select_related("profile")
    if rollout_id is None or (rollout := running.filter(pk=rollout_id).first()) is None:
        return
    sample = standings.sample_of(rollout)
    verdict = sequential.read(sample).verdict
    if verdict in {"worse", "dearer"}:
        rollout.verdict = verdict
        _roll_back(rollout, _summary(verdict, sample))
        tried = Decision.objects.filter(pk=rollout.origin_id or 0)
        withdraw(tried, f"It was tried on a share of runs. {rollout.reason}")
    elif verdict and not rollout.verdict:
        rollout.verdict = verdict
        _propose(rollout, _summary(verdict, sample))


def follow_save(profile: Profile) -> None:
    """A new version leaves the trial nothing to be compared with."""
    if (rollout := running_rollout(profile)) is None:
        return
    if profile.version != rollout.version:
        if profile.values(rollout.changes) == rollout.changes:
            _end(rollout, RolloutStatus.PROMOTED, f"It was saved as version {profile.version}.")
        else:
            _roll_back(rollout, f"The profile was edited, and is now at version {profile.version}.")
    elif not profile.enabled:
        _roll_back(rollout, "The profile was disabled.")


def follow_deletion(profile: Profile) -> None:
    if rollout := running_rollout(profile):
        _roll_back(rollout, "The profile was deleted.")


def follow_freeze(profile: Profile) -> None:
    """Only owners may know of a freeze, so the reason does not mention it."""
    if rollout := running_rollout(profile):
        _roll_back(rollout, "The present version is no longer a steady basis for comparison.")


def follow_rejection(actor: Actor, proposal: Decision) -> None:
    for rollout in _running_in(actor.workspace).filter(origin=proposal):
        _end(rollout, RolloutStatus.ROLLED_BACK, REJECTED, by=actor.user.email)


def follow_preset_edit(workspace: Workspace, name: str) -> None:
    """If only one side has that text, its outcomes so far were of another."""
    for rollout in _running_in(workspace):
        sides = rollout.profile, as_proposed(rollout.profile, rollout.changes)
        presets = [s.base_prompt_preset for s in sides if s.base_prompt == BasePrompt.PRESET]
        if presets.count(name) == 1:
            _roll_back(rollout, f"The preset “{name}” was edited.")


def profiles_on_trial(workspace: Workspace) -> list[Profile]:
    """As their trial sides have them."""
    return [as_proposed(rollout.profile, rollout.changes) for rollout in _running_in(workspace)]


def end_overdue() -> None:
    overdue = Rollout.objects.filter(status=RolloutStatus.RUNNING, ends_at__lte=timezone.now())
    for pk, workspace_id in giving_way(overdue.values_list("pk", "profile__workspace")):
        with transaction.atomic():
            lock_workspace(workspace_id)
            if rollout := overdue.filter(pk=pk).first():
                lack = "Nobody promoted it" if rollout.verdict else "Too few outcomes came"
                _roll_back(rollout, f"{lack} in time.")


class Promotion(Kind):
    name, label = "rollout_promotion", "Rollout"
    is_proposal = True
    verbs = ("Promote", "Roll back")

    def right_to_decide(self, actor: Actor, decision: Decision) -> Right:
        return Right.OWN if decision.audience == Audience.OWNERS else Right.MANAGE

    def shows_details_to(self, actor: Actor, decision: Decision) -> bool:
        return actor.is_admin

    def details(self, decision: Decision) -> dict[str, Any]:
        rollout = Rollout.objects.filter(promotion=decision).first()
        return self.preview(decision) | {
            "rollout": rollout,
            "standing": rollout and standings.standing_of(rollout),
        }

    def preview(self, decision: Decision) -> dict[str, Any]:
        payload = decision.payload
        changes = settings_diff(payload["before"], payload["values"])
        return {"summary": payload["summary"], "changes": changes}

    def obstacle(self, decision: Decision) -> str:
        rollout = Rollout.objects.filter(promotion=decision).first()
        return _obstacle_to_promoting(rollout) if rollout else ""

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        rollout = Rollout.objects.get(promotion=decision)
        if answer.approves:
            _promote(actor, rollout, decision.payload["summary"])
        else:
            _end(rollout, RolloutStatus.ROLLED_BACK, REJECTED, by=actor.user.email)


def _obstacle_to_promoting(rollout: Rollout) -> str:
    try:
        cleaning.revised(rollout.profile, rollout.changes, has_image=True)
    except ValidationError as error:  # Its model may have been retired, say.
        return f"This change can no longer be saved. {explain(error)}"
    return ""


def _promote(actor: Actor, rollout: Rollout, reason: str) -> None:
    profile, note = rollout.profile, f"Rollout {rollout.pk}"
    _end(rollout, RolloutStatus.PROMOTED, reason, by=actor.user.email)
    if profile.built_in:  # It cannot be edited, so a copy with the change replaces it.
        profile_create(actor, profile.values(SETTINGS) | rollout.changes, note=note)
    else:
        profile_update(actor, profile, rollout.changes, note=note)
    if rollout.origin:
        withdraw(Decision.objects.filter(pk=rollout.origin.pk), "It was tried, and promoted.")
        if rollout.origin.subject == DRIFT and freeze_of(profile):
            freeze_lift(actor, profile)


def _running_in(workspace: Workspace) -> QuerySet[Rollout]:
    running = Rollout.objects.filter(profile__workspace=workspace, status=RolloutStatus.RUNNING)
    return running.select_related("profile")


def _require_running(actor: Actor, profile: Profile) -> Rollout:
    if rollout := running_rollout(get_profile(actor, pk=profile.pk)):
        return rollout
    raise Conflict(f"“{profile}” has no rollout running.")


def _cleaned(profile: Profile, changes: Mapping[str, Any]) -> dict[str, Any]:
    """What saving the changes would alter, which includes the values that follow from them."""
    if refused := [name for name in changes if name not in TRIABLE]:
        raise ValidationError(dict.fromkeys(refused, NOT_TRIABLE))
    if profile.unmapped_model:
        raise Conflict(f"“{profile}” cannot run until it is given a model. Save that first.")
    draft = cleaning.revised(profile, changes, has_image=True)
    altered = audit.changes(profile.values(TRIABLE), draft.values(TRIABLE))
    if not altered:
        raise ValidationError({"changes": "Change the prompt, the model or the effort first."})
    return dict(altered["after"])


def _history(profile: Profile, changes: Mapping[str, Any]) -> list[Outcome]:
    """The present version's latest outcomes since any drift, from runs that would have counted."""
    earlier = profile.observations.filter(version=profile.version, on_trial=False)
    if drift := earlier.exclude(signal="").first():
        earlier = earlier.filter(pk__gt=drift.pk)
    if aspects_of(changes) != ["prompt"]:
        earlier = earlier.filter(watched=True)
    return standings.outcomes_of(earlier, MOST_HISTORY)


def _propose(rollout: Rollout, summary: str) -> None:
    profile = rollout.profile
    rollout.promotion = decision_raise(
        Promotion,
        f"{profile}: promote the change tried on {rollout.percent}% of runs",
        workspace=profile.workspace,
        profile=profile,
        audience=Audience.OWNERS if rollout.origin_id else Audience.MEMBERS,
        payload={"before": rollout.before, "values": rollout.changes, "summary": summary},
    )
    rollout.ends_at = max(rollout.ends_at, timezone.now() + TIME_TO_DECIDE)
    rollout.save()


def _roll_back(rollout: Rollout, reason: str) -> None:
    """For when nobody asked for it, so the workspace is told."""
    _end(rollout, RolloutStatus.ROLLED_BACK, reason)
    profile, workspace = rollout.profile, rollout.profile.workspace
    path = workspace.url("profile_governor", profile.pk)
    notify(workspace.pk, f"{profile}: a rollout was rolled back", reason, path)


def _end(rollout: Rollout, status: RolloutStatus, reason: str, *, by: str = SYSTEM) -> None:
    rollout.status, rollout.reason = status, reason
    rollout.ended_at, rollout.ended_by = timezone.now(), by
    rollout.save()
    withdraw(Decision.objects.filter(pk=rollout.promotion_id or 0), reason)
    begin_change(rollout.profile.workspace_id)  # Connected machines must be sent new terms.
    if status == RolloutStatus.ROLLED_BACK:
        _spare_queued_runs(rollout)
    _record(rollout, by, RolloutAction[status.name], {"reason": reason})


def _spare_queued_runs(rollout: Rollout) -> None:
    """One that waits for another attempt has begun, and keeps its plan."""
    waiting = rollout.profile.runs.filter(status=Status.QUEUED, claims=None)
    for run in waiting.filter(plan__rollout__id=rollout.pk, plan__rollout__side="trial"):
        run.plan = rolled_back(run.plan)
        run.save(update_fields=["plan"])


def _summary(verdict: str, sample: Sample) -> str:
    def in_words(side: Tally) -> str:
        if not side.runs:
            return "no outcomes"
        cost = "" if side.mean_cost is None else f" at {dollars(side.mean_cost)} a run"
        return f"{side.wins / side.runs:.0%} success in {side.runs:.0f} runs{cost}"

    trial, present, history = sample.trial.plain, sample.present.plain, sample.history.plain
    present = present.plus(Tally(history.wins, history.losses))  # Cost is judged without history.
    found = f"{FINDINGS[verdict]}: {in_words(trial)}, against {in_words(present)}."
    if verdict in {"worse", "dearer"} or not (points := round(100 * sequential.worst_fall(sample))):
        return found
    return f"{found} Its success rate could still be up to {points} point{pluralize(points)} lower."


def _record(rollout: Rollout, by: str, action: RolloutAction, detail: Mapping[str, Any]) -> None:
    profile = rollout.profile
    detail = {"rollout": rollout.pk, **detail}
    audit.record_in(profile.workspace, by, action, profile.slug, detail, profile_id=profile.pk)
