"""Turning a run's end into evidence.

An outcome that can be trusted is added to its model's totals, which `selection` chooses by. It then
feeds the drift test in `freezing`, and a drift raises `proposals`.
"""

from django.db.models import F, QuerySet
from django.db.models.functions import Greatest, Least
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, writing
from governor.learning import freezing, proposals
from governor.learning.models import Arm, LearningAction, Observation
from governor.learning.rollouts import services as rollouts
from governor.protocol.outcomes import Failure
from governor.runs.audit import record_on
from governor.runs.models import Purpose, Run, Source, Status, Witness
from governor.runs.selectors import get_run

NOT_THE_MODELS_DOING = {Failure.QUOTA, Failure.PROVIDER, Failure.LAUNCH, Failure.ABANDONED}
# A plan's value with one of these origins was not overridden for the run.
OWN_ORIGINS = {"profile", "profile (fixed)", "runner default", "governor"}


def learn_from(run: Run) -> None:
    # An outcome counts if a reviewer gave it, or an admin or runner reported an unattended run.
    is_vouched_for = run.witness == Witness.REVIEWER or (run.witness and not run.interactive)
    if is_vouched_for and can_be_rated(run):
        _observe(run, success=run.status == Status.SUCCEEDED)


def can_be_rated(run: Run) -> bool:
    has_verdict = run.status in {Status.SUCCEEDED, Status.FAILED}
    is_work = run.purpose == Purpose.WORK and run.profile_id is not None
    if run.source == Source.SESSION:  # Its person chose the model, and may have changed it.
        return False
    return is_work and has_verdict and run.failure not in NOT_THE_MODELS_DOING


def run_rate(actor: Actor, run_id: int, *, success: bool) -> None:
    """An admin rates a run that has ended. The rating replaces any earlier outcome."""
    with writing(actor, Right.MANAGE):
        run = get_run(actor, run_id)
        if not can_be_rated(run):
            raise Conflict(
                "Only a profile's run that succeeded or failed on its merits can be rated."
            )
        if earlier := Observation.objects.filter(run=run).first():
            # A lifted freeze scales the totals down, so a whole run may no longer fit in them.
            successes = Greatest(F("successes") + (success - earlier.success), 0.0)
            if not earlier.on_trial:
                _arm_of(earlier).update(successes=Least(successes, F("runs")))
            Observation.objects.filter(pk=earlier.pk).update(success=success)
            rollouts.weigh(earlier.rollout_id)
        else:
            _observe(run, success=success)
        Run.objects.filter(pk=run.pk).update(witness=Witness.REVIEWER)
        record_on(run, actor.user.email, LearningAction.RATED, {"success": success})


def record_outcome(observation: Observation) -> None:
    """Keeps running totals, so it never reads the history. Call it with the workspace locked."""
    observation.save()
    if not observation.on_trial:
        _add_to_record(observation)
    rollouts.weigh(observation.rollout_id)


def _add_to_record(observation: Observation) -> None:
    arm = {name: getattr(observation, name) for name in ("profile_id", "agent", "model")}
    lends_to = observation.profile.workspace_id
    Arm.objects.bulk_create([Arm(**arm, lends_to_id=lends_to)], ignore_conflicts=True)
    _arm_of(observation).update(
        runs=F("runs") + 1,
        successes=F("successes") + int(observation.success),
        priced_runs=F("priced_runs") + int(observation.cost is not None),
        total_cost=F("total_cost") + (observation.cost or 0),
    )
    if observation.watched and (finding := freezing.watch(observation)):
        rollouts.follow_freeze(observation.profile)
        proposals.propose_remedies(observation.profile, finding)


def _observe(run: Run, *, success: bool) -> None:
    assert run.profile is not None
    assert run.profile_version is not None
    side = run.plan.get("rollout")
    on_trial = side is not None and side["side"] == "trial"
    record_outcome(
        Observation(
            profile=run.profile,
            run=run,
            version=run.profile_version,
            agent=run.plan["agent"],
            model=run.plan["model"] or "",
            success=success,
            cost=None if run.whole_cost_usd is None else float(run.whole_cost_usd),
            watched=not on_trial and _ran_as_configured(run, run.profile.default_agent),
            on_trial=on_trial,
            rollout_id=side["id"] if side and not side["hidden_by"] else None,
            created_at=run.ended_at or timezone.now(),
        )
    )


def _ran_as_configured(run: Run, default_agent: str) -> bool:
    """A run with overrides or overlays says nothing of whether the profile has got worse."""
    origins = {run.plan["origins"][name] for name in ("model", "effort", "max_turns")}
    is_plain = origins <= OWN_ORIGINS and not run.plan.get("overlays")
    return is_plain and run.plan["agent"] == default_agent


def _arm_of(observation: Observation) -> QuerySet[Arm]:
    return Arm.objects.filter(
        profile_id=observation.profile_id, agent=observation.agent, model=observation.model
    )
