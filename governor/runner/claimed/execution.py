"""One claimed run, from its worktree to its report. It shares nothing, so threads may run it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agentsettings.client.api import Api, Refused
from agentsettings.common.masks import mask
from governor.protocol.outcomes import Failure, Line, Outcome
from governor.protocol.steps import StepBrief
from governor.runner import terminal
from governor.runner.checkout import matched_globs, with_overlay
from governor.runner.claimed.pull_requests import (
    NotOpened,
    awaits_gates,
    body_of,
    open_pull_request,
    title_of,
)
from governor.runner.claimed.worktrees import Worktree, empty_directory, runner_directory
from governor.runner.git import GitError
from governor.runner.isolation import Sandbox
from governor.runner.link import Link
from governor.runner.work import work_in

MOST_NAMED = 5


@dataclass(frozen=True)
class Machine:
    sandbox: Sandbox | None = None
    opens_pull_requests: bool = False


def execute(api: Api, launch: dict[str, Any], machine: Machine) -> dict[str, Any]:
    """`api` carries the claim's token. Returns the run as the server then has it."""
    with Link(api, launch, terminal.show) as link:
        try:
            with empty_directory(api.url, launch["thread"]) as directory:
                outcome = _work(launch, link, directory, machine)
        except OSError as error:
            outcome = Outcome("failed", Failure.LAUNCH, f"The runner failed: {error}")
        except Refused as refusal:
            outcome = Outcome("failed", Failure.LAUNCH, refusal.message)
        return link.finish(outcome)


def _work(launch: dict[str, Any], link: Link, directory: Path, machine: Machine) -> Outcome:
    if launch["checkout"] is None:
        return work_in(directory, _confined(machine), launch, link)
    worktree = Worktree(directory, **launch["checkout"])
    step = _step_of(launch)
    try:
        worktree.check_out(as_pushed=step.needs_branch)
        with worktree.at_base():  # Else an earlier run could rewrite another profile's overlay.
            launch = with_overlay(launch, directory, link.post)
    except GitError as error:
        what = f"{worktree.base_branch or 'the default branch'} of {worktree.repository}"
        if step.needs_branch:
            what = f"{worktree.branch}, which has the earlier steps' work"
        return Outcome("failed", Failure.LAUNCH, f"Cannot check out {what}: {error}")
    told = launch | {"prompt": "\n\n".join(filter(None, [launch["prompt"], step.changes]))}
    outcome = work_in(directory, _confined(machine, worktree.mirror / "objects"), told, link)
    # An action works on the files that a run leaves, and only a checkout's are kept.
    outcome = replace(outcome, matched_globs=matched_globs(launch["plan"], directory))
    return _hand_over(launch | {"prompt": step.task}, link, worktree, outcome, machine)


def _step_of(launch: dict[str, Any]) -> StepBrief:
    """A run outside a workflow is handled as one whose only step it is."""
    given = launch.get("step") or {"task": launch["prompt"]}
    return StepBrief(**{key: given[key] for key in given if key in StepBrief.__annotations__})


def _confined(machine: Machine, *readable: Path) -> Sandbox | None:
    """Other runs' worktrees and repositories are hidden too."""
    if sandbox := machine.sandbox:
        return replace(sandbox, hidden=(*sandbox.hidden, runner_directory()), readable=readable)
    return None


def _hand_over(
    launch: dict[str, Any], link: Link, worktree: Worktree, outcome: Outcome, machine: Machine
) -> Outcome:
    """Commits and pushes what the agent left, even if it failed. A success gets a pull request."""
    run = link.fetch()
    if run["status"] != "running":
        return outcome
    outcome = outcome.with_artifact(run["answer"], launch["plan"])
    step = _step_of(launch)
    subject = ": ".join(filter(None, [step.name, title_of(launch)]))
    try:
        diff = worktree.commit(f"{subject}\n\nRun {link.api.url}{launch['page']}\n")
        leaking, was_pushed = worktree.credentials(), worktree.is_pushed()
    except GitError as error:
        return outcome.failed(Failure.LAUNCH, f"Cannot commit the changes: {error}")
    if not (diff or was_pushed):  # A run may have undone what earlier ones pushed.
        return outcome
    if leaking:
        diff = mask(diff, by_name=False)
    if launch["purpose"] == "audit":  # An evaluation's changes are measured, never published.
        return replace(outcome, diff=diff)
    outcome = replace(outcome, diff=diff, branch=worktree.branch)
    if leaking:
        return _held_back(link, worktree, outcome, leaking)
    return _publish(launch, link, worktree, outcome, machine)


def _publish(
    launch: dict[str, Any], link: Link, worktree: Worktree, outcome: Outcome, machine: Machine
) -> Outcome:
    """Only a workflow's last step opens the pull request, so that none shows unfinished work."""
    is_last = _step_of(launch).is_last
    if outcome.status == "succeeded" and outcome.diff and is_last:
        body = body_of(launch, link.api.url, outcome.answer)
        outcome = replace(outcome, pull_request_body=body)
    try:
        worktree.push()
        if outcome.pull_request_body and machine.opens_pull_requests:
            title, draft = title_of(launch), awaits_gates(launch["plan"])
            url = open_pull_request(worktree, title, outcome.pull_request_body, draft=draft)
            outcome = replace(outcome, pull_request_url=url)
    except GitError as error:
        reason = f"The branch stays on the runner, in {worktree.mirror}. Cannot push it: {error}"
        link.say(Line("notice", reason))
        if outcome.status == "succeeded" and not is_last:  # Another runner may take the next step.
            return outcome.failed(Failure.LAUNCH, reason)
        return replace(outcome, reason=outcome.reason or reason)
    except NotOpened as error:
        link.say(Line("notice", f"No pull request was opened: {error}"))
    return outcome


def _held_back(link: Link, worktree: Worktree, outcome: Outcome, files: list[str]) -> Outcome:
    named = ", ".join(files[:MOST_NAMED]) + " and more" * (len(files) > MOST_NAMED)
    reason = f"Nothing was pushed, because the change adds a credential to {named}."
    kept = f"The branch stays on the runner, in {worktree.mirror}. A follow-up there can remove it."
    link.say(Line("notice", f"{reason} {kept}"))
    return outcome.failed(Failure.AGENT, reason) if outcome.status == "succeeded" else outcome
