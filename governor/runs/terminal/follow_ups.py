"""Following up a run from its page."""

from django.core.exceptions import ValidationError

from agentsettings.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from governor.runs.models import Purpose, Run, Source
from governor.runs.resuming import run_follow
from governor.runs.selectors import get_run

RECAP_LENGTH = 40_000


def takes_follow_up(actor: Actor, run: Run) -> bool:
    is_my_work = run.person == actor.user and run.purpose == Purpose.WORK
    return is_my_work and bool(run.project) and not (run.is_unfinished or run.lost_its_profile)


def follow_up_queue(actor: Actor, run_id: int, prompt: str) -> Run:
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
        prompt = f"{prompt}\n\n{_recap(run)}"
        return run_follow(actor, run, prompt, source=Source.TERMINAL, queue=True).run


def _recap(run: Run) -> str:
    """An earlier follow-up's prompt has its own recap, so the whole thread is carried along."""
    answer = run.answer or run.report.get("summary") or run.status_reason
    return (
        f"This follows run {run.pk} ({run.status}).\n\n"
        f"<earlier_task>\n{_abridged(run.prompt)}\n</earlier_task>\n\n"
        f"<earlier_answer>\n{_abridged(answer)}\n</earlier_answer>"
    )


def _abridged(text: str) -> str:
    half = RECAP_LENGTH // 2
    return text if len(text) <= RECAP_LENGTH else f"{text[:half]}\n[…]\n{text[-half:]}"
