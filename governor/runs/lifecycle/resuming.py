"""Following a run up, as a new run in the same thread."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from governor.protocol.outcomes import Failure
from governor.runs import above
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import Launch, bind_profile, run_launch
from governor.runs.models import Purpose, Run, Source, Status
from governor.runs.planning.plans import Task
from governor.runs.selectors import get_run
from profiles.choices import ModelPolicy
from profiles.selectors import ProfileUnavailable

# Long enough for several heartbeats to have been missed.
SURELY_SILENT = timedelta(seconds=20)


@dataclass(frozen=True)
class Action:
    number: int
    """Its place among all the plan's actions, from 1."""
    label: str
    prompt: str
    profile: str | None
    command: str | None
    """What to type to take it, for a local run. No runner has such a run's files."""


def actions_of(run: Run) -> list[Action]:
    if run.is_unfinished or run.status == Status.BLOCKED or run.purpose != Purpose.WORK:
        return []
    is_local = run.source == Source.LOCAL
    return [
        Action(
            number,
            action["label"],
            action["prompt"],
            action.get("profile"),
            f"agentsettings resume {run.pk} --action {number}" if is_local else None,
        )
        for number, action in enumerate(run.plan["actions"], start=1)
        if ("if_file" not in action or action["if_file"] in run.matched_globs)
        and action.get("unless_file") not in run.matched_globs
    ]


def get_action(run: Run, number: int) -> Action:
    for action in actions_of(run):
        if action.number == number:
            return action
    raise Conflict(f"Run {run.pk} does not offer action {number}.")


def run_resume(
    actor: Actor, run_id: int, prompt: str | None, *, action: int | None = None
) -> Launch:
    """For a local run that has ended, or whose launcher died. With no prompt it is interactive."""
    if prompt is not None and action:
        raise ValidationError({"action": "Give a prompt or an action, not both."})
    with writing(actor, Right.RUN, changes_access=False):
        run = get_run(actor, run_id)
        if run.source != Source.LOCAL or run.person != actor.user:
            raise Forbidden("Only a run that you started with `agentsettings run` can be resumed.")
        if run.status == Status.RUNNING:
            if timezone.now() - run.last_seen_at < SURELY_SILENT:
                raise Conflict(f"Run {run.pk} is still going. If it has died, wait a few seconds.")
            end(run, actor.user.email, Status.CANCELLED, "Resumed.", failure=Failure.ABANDONED)
        taken = get_action(run, action) if action else None
        if taken and taken.profile:
            run.conversation = ""  # It had another persona, and perhaps another CLI.
            return run_follow(
                actor, run, taken.prompt, source=Source.LOCAL, hand_over_to=taken.profile
            )
        return run_follow(actor, run, taken.prompt if taken else prompt, source=Source.LOCAL)


def run_follow(
    actor: Actor,
    run: Run,
    prompt: str | None,
    *,
    source: Source,
    queue: bool = False,
    hand_over_to: str | None = None,
) -> Launch:
    """The same project, profile and choices, under the profile as it is now."""
    if run.lost_its_profile or run.lost_its_personal_profile:
        raise ProfileUnavailable
    if run.project is None:
        raise Conflict(f"The project of run {run.pk} has been deleted.")
    chosen: dict[str, Any] = {
        name: run.plan.get(name)
        for name in ("model", "effort", "max_turns", "worker_groups")
        if run.plan["origins"][name] == "task"
    }
    task = Task(prompt or "", run.plan["agent"], interactive=prompt is None, **chosen)
    slug = run.profile.slug if run.profile else None
    if hand_over_to in {None, slug} and (personal := run.personal_profile):
        slug = personal.handle
    elif hand_over_to:
        slug = hand_over_to
    if hand_over_to:
        agent = _agent_after_hand_over(actor, run, hand_over_to)
        task = Task(task.prompt, agent, worker_groups=task.worker_groups)
    return run_launch(
        actor,
        project=run.project.name,
        profile=slug,
        task=task,
        source=source,
        queue=queue,
        follows=run,
    )


def takes_follow_up(actor: Actor, run: Run) -> bool:
    is_my_work = run.person == actor.user and run.purpose == Purpose.WORK
    is_lost = run.lost_its_profile or run.lost_its_personal_profile
    is_out_of_reach = run.is_unfinished or is_lost or run.source == Source.SESSION
    is_out_of_reach = is_out_of_reach or above.sequels.has_steps_to_come(run)
    return is_my_work and bool(run.project) and not is_out_of_reach


def follow_up_queue(
    actor: Actor, run_id: int, prompt: str, *, hand_over_to: str | None = None
) -> Run:
    with writing(actor, Right.RUN, changes_access=False):
        run = get_run(actor, run_id)
        if run.person != actor.user or run.purpose != Purpose.WORK:
            raise Forbidden("Only the person whose work a run did may follow it up.")
        if run.is_unfinished:
            raise Conflict(f"Run {run.pk} has not ended yet.")
        if run.source == Source.SESSION:
            raise Conflict("A session's work is on its machine. Carry on with it there.")
        if above.sequels.has_steps_to_come(run):
            raise Conflict(f"Run {run.pk} is a step of a workflow that has not ended yet.")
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


def _agent_after_hand_over(actor: Actor, run: Run, slug: str) -> str | None:
    """Whoever chose a CLI over the profile's keeps it, unless the next profile's model is fixed."""
    successor = bind_profile(actor, slug)
    is_fixed = successor and successor.model_policy == ModelPolicy.FIXED
    was_chosen = run.profile and run.profile.default_agent != run.plan["agent"]
    return run.plan["agent"] if was_chosen and not is_fixed else None
