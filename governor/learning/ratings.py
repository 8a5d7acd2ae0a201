"""A person says whether a run was any good."""

from collections.abc import Iterable

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import Actor, Right, writing
from governor.learning.evidence import can_be_rated, learn_from
from governor.learning.models import LearningAction
from governor.runs.audit import record_on
from governor.runs.models import Purpose, Run, Source, Status
from governor.runs.models.runs import stored_key
from governor.runs.selectors import get_run, visible_runs

# These start with nobody there, or as part of other work.
NOT_BY_HAND = [
    Source.SCHEDULE,
    Source.AUTOMATION,
    Source.TOOL,
    Source.DELEGATION,
    Source.HANDOFF,
    Source.WORKFLOW,
]


def may_rate(actor: Actor, run: Run) -> bool:
    return can_be_rated(run) and actor.can(_right_to_rate(actor, run))


def run_rate(actor: Actor, run_id: int, *, success: bool) -> Run:
    """A later rating replaces an earlier one, except that a member's never replaces an admin's."""
    with writing(actor, Right.RUN, changes_access=False):
        run = get_run(actor, run_id)
        with writing(actor, _right_to_rate(actor, run), changes_access=False):
            _require_ratable(run)
            # An admin may change their mind with a token that could not have rated as an admin.
            is_theirs = run.ratings.filter(by_admin=True, word_of=actor.user.pk).exists()
            run.ratings.update_or_create(
                by_admin=actor.can_manage or is_theirs,
                defaults={"success": success, "word_of": actor.user.pk},
            )
            record_on(run, actor.user.email, LearningAction.RATED, {"success": success})
            learn_from(run)
    return run


def latest_run(actor: Actor, remotes: Iterable[str]) -> Run:
    """The last that the person started in one of these repositories, or else anywhere."""
    own = visible_runs(actor).filter(person=actor.user, purpose=Purpose.WORK)
    own = own.exclude(source__in=NOT_BY_HAND).exclude(status=Status.BLOCKED)
    here = own.filter(repository__in=set(map(stored_key, remotes)) - {""})
    if run := here.first() or own.first():
        return run
    raise Conflict("You have no run to rate yet.")


def _right_to_rate(actor: Actor, run: Run) -> Right:
    return Right.RUN if run.person_id == actor.user.pk else Right.MANAGE


def _require_ratable(run: Run) -> None:
    if can_be_rated(run):
        return
    if run.purpose != Purpose.WORK or run.profile_id is None:
        why = "it is not work under a profile"
    elif run.is_unfinished:
        why = "it has not ended"
    else:
        why = "it did not succeed or fail on its merits"
    raise Conflict(f"Run {run.pk} cannot be rated, because {why}.")
