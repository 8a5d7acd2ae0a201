"""Turning what is said of a run into evidence.

Each run has at most one outcome, by the strongest word on it. That is added to its model's totals,
which `selection` chooses by. It then feeds the drift tests in `freezing`, and a drift raises
`proposals`. Call these functions with the workspace locked.
"""

from dataclasses import dataclass

from django.db.models import F, Sum
from django.db.models.functions import Greatest, Least
from django.utils import timezone

from agentsettings.workspaces.access import is_admin_in
from governor.learning import freezing, proposals
from governor.learning.models import Arm, Observation
from governor.learning.rollouts import services as rollouts
from governor.protocol.model_names import is_same
from governor.protocol.outcomes import Failure
from governor.runs.models import Purpose, Run, Source, Status, Witness
from profiles.catalog import Catalog

NOT_THE_MODELS_DOING = {Failure.QUOTA, Failure.PROVIDER, Failure.LAUNCH, Failure.ABANDONED}
# A plan's value with one of these origins was not overridden for the run.
OWN_ORIGINS = {"profile", "profile (fixed)", "runner default", "governor", "client"}
# A model's totals hold only this many outcomes on one member's word: their latest.
MEMBERS_SHARE = 10


@dataclass(frozen=True)
class Word:
    """Someone's verdict on a run."""

    success: bool
    source: str
    """As a sentence names it."""
    of: int | None = None
    """The id of the one person that it rests on."""


def can_be_rated(run: Run) -> bool:
    if run.purpose != Purpose.WORK or run.profile_id is None:
        return False
    if run.source == Source.SESSION:  # How it ends, or whether, says nothing of the work.
        return run.status != Status.BLOCKED
    has_verdict = run.status in {Status.SUCCEEDED, Status.FAILED}
    return has_verdict and run.failure not in NOT_THE_MODELS_DOING


def word_on(run: Run) -> Word | None:
    """The strongest: an admin's or reviewer's, its person's, its pull request's, its runner's."""
    ratings = {rating.by_admin: rating for rating in run.ratings.all()}
    if rating := ratings.get(True):
        return Word(rating.success, "an admin's rating", rating.word_of)
    if run.witness == Witness.REVIEWER:
        # Ratings once left nothing but this witness and the outcome.
        kept = Observation.objects.filter(run=run).first()
        return Word(kept.success if kept else run.status == Status.SUCCEEDED, "a reviewer's word")
    if rating := ratings.get(False):
        return Word(rating.success, "its person's rating", rating.word_of)
    if merged := list(run.pull_requests.exclude(merged=None).values_list("merged", flat=True)):
        return Word(any(merged), "its pull request", run.person_id)
    return _report_on(run)


def learn_from(run: Run) -> None:
    """Brings the run's outcome into line with all that has been said of it."""
    if not can_be_rated(run):
        return
    word, earlier = word_on(run), Observation.objects.filter(run=run).first()
    if word and earlier:
        _replace(earlier, _observation_of(run, word))
    elif word:
        record_outcome(_observation_of(run, word))
    elif earlier:
        _count(earlier, -earlier.weight)
        earlier.delete()
        rollouts.weigh(earlier.rollout_id)


def record_outcome(observation: Observation) -> None:
    observation.save()
    _count(observation, observation.weight)
    _follow_up(observation, is_news=observation.watched)


def _replace(earlier: Observation, latest: Observation) -> None:
    said = ("success", "word_of", "model")
    if all(getattr(earlier, name) == getattr(latest, name) for name in said):
        return
    _count(earlier, -earlier.weight)
    # An outcome stays with the drift test that it began in, or leaves them both.
    earlier.watched &= (earlier.word_of is None) == (latest.word_of is None)
    earlier.weight = earlier.weight or 1
    for name in said:
        setattr(earlier, name, getattr(latest, name))
    earlier.save()
    _count(earlier, earlier.weight)
    _follow_up(earlier, is_news=earlier.watched and earlier.word_of is not None)


def _follow_up(observation: Observation, *, is_news: bool) -> None:
    _keep_to_share(observation)
    if is_news and (finding := freezing.watch(observation)):
        rollouts.follow_freeze(observation.profile)
        proposals.propose_remedies(observation.profile, finding)
    rollouts.weigh(observation.rollout_id)


def _count(observation: Observation, weight: float) -> None:
    """Running totals, so that choosing never reads the history. A negative weight takes it out."""
    if observation.on_trial:
        return
    key = {name: getattr(observation, name) for name in ("profile_id", "agent", "model")}
    arm = Arm(**key, lends_to_id=observation.profile.workspace_id)
    Arm.objects.bulk_create([arm], ignore_conflicts=True)
    runs = Greatest(F("runs") + weight, 0.0)
    Arm.objects.filter(**key).update(
        runs=runs,
        successes=Least(Greatest(F("successes") + weight * observation.success, 0.0), runs),
        priced_runs=Greatest(F("priced_runs") + weight * (observation.cost is not None), 0.0),
        total_cost=Greatest(F("total_cost") + weight * (observation.cost or 0), 0.0),
    )
    if weight < 0:
        Arm.objects.filter(**key, runs=0).delete()


def _keep_to_share(latest: Observation) -> None:
    """An admin has no limit, since they could as well choose the model."""
    if latest.word_of is None or is_admin_in(latest.profile.workspace_id, latest.word_of):
        return
    theirs = latest.profile.observations.filter(
        agent=latest.agent, model=latest.model, word_of=latest.word_of, on_trial=False, weight__gt=0
    )
    for old in theirs.select_related("run")[MEMBERS_SHARE:]:
        _count(old, -old.weight)
        if report := old.run and _report_on(old.run):  # Or a member could erase any number.
            old.success, old.word_of = report.success, None
            _count(old, old.weight)
        else:
            old.weight = 0
        old.save()


def _report_on(run: Run) -> Word | None:
    """How an unattended run ended, if a runner or an admin reported it."""
    if run.witness in {Witness.RUNNER, Witness.ADMIN} and not run.interactive:
        return Word(run.status == Status.SUCCEEDED, "how it ended")
    return None


def _observation_of(run: Run, word: Word) -> Observation:
    assert run.profile is not None
    assert run.profile_version is not None
    side = run.plan.get("rollout")
    is_witnessed = run.witness == Witness.REVIEWER or _report_on(run)
    is_vouched_for = is_witnessed and word.success == (run.status == Status.SUCCEEDED)
    on_trial = side is not None and side["side"] == "trial"
    return Observation(
        profile=run.profile,
        run=run,
        version=run.profile_version,
        agent=run.plan["agent"],
        model=_model_of(run),
        success=word.success,
        word_of=None if is_vouched_for else word.of,
        cost=_trusted_cost(run),
        watched=not on_trial and _ran_as_configured(run, run.profile.default_agent),
        on_trial=on_trial,
        rollout_id=side["id"] if side and not side["hidden_by"] else None,
        created_at=run.ended_at or timezone.now(),
    )


def _model_of(run: Run) -> str:
    """A person at the keyboard can change the model, so theirs is the one that they used most."""
    planned = run.plan["model"] or ""
    if not run.interactive:
        return planned
    used = run.spend.values("model").annotate(tokens=Sum(F("input_tokens") + F("output_tokens")))
    most = used.order_by("-tokens", "model").values_list("model", flat=True).first()
    name = most or planned
    known = [entry.model_id for entry in Catalog(run.workspace).entries(run.plan["agent"])]
    return name if name in known else next((each for each in known if is_same(each, name)), name)


def _trusted_cost(run: Run) -> float | None:
    """A member can report any usage, and an interactive run costs what its length makes it."""
    if run.interactive or run.whole_cost_usd is None:
        return None
    is_trusted = _report_on(run) or run.claims.exists()
    if is_trusted or is_admin_in(run.workspace_id, run.person_id):
        return float(run.whole_cost_usd)
    return None


def _ran_as_configured(run: Run, default_agent: str) -> bool:
    """A run with overrides or overlays says nothing of whether the profile has got worse."""
    origins = {run.plan["origins"][name] for name in ("model", "effort", "max_turns")}
    is_plain = origins <= OWN_ORIGINS and not run.plan.get("overlays")
    return is_plain and run.plan["agent"] == default_agent
