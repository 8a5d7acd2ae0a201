"""Following up a run from its page."""

from django.core.exceptions import ValidationError

from agentsettings.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from governor.runs.actions import get_action
from governor.runs.models import Purpose, Run, Source
from governor.runs.resuming import run_follow
from governor.runs.selectors import get_run


def takes_follow_up(actor: Actor, run: Run) -> bool:
    is_my_work = run.person == actor.user and run.purpose == Purpose.WORK
    return is_my_work and bool(run.project) and not (run.is_unfinished or run.lost_its_profile)


def follow_up_queue(
    actor: Actor, run_id: int, prompt: str, *, hand_over_to: str | None = None
) -> Run:
    with writing(actor, Right.RUN):
        run = get_run(actor, run_id)
        if run.person != actor.user or run.purpose != Purpose.WORK:
            raise Forbidden("Only the person whose work a run did may follow it up.")
        if run.is_unfinished:
            raise Conflict(f"Run {run.pk} has not ended yet.")
        if not prompt.strip():
            raise ValidationError({"prompt": "Say what to do next."})
        # The CLI's conversation is on one machine, and any runner may claim the follow-up.
        run.conversation = ""
        return run_follow(
            actor, run, prompt, source=Source.TERMINAL, queue=True, hand_over_to=hand_over_to
        ).run


def action_queue(actor: Actor, run_id: int, number: int) -> Run:
    action = get_action(get_run(actor, run_id), number)
    if action.command:
        raise Conflict(f"The files of run {run_id} are where it ran. There, run: {action.command}")
    return follow_up_queue(actor, run_id, action.prompt, hand_over_to=action.profile)
