"""A launched run's work in a directory, whether a person's own or a runner's worktree."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from governor.runner.capture import attempt_between_captures
from governor.runner.checkout_overlay import checkout_around, with_overlay
from governor.runner.children import hosting_children
from governor.runner.isolation import Sandbox, with_own_state
from governor.runner.jobs import job_for
from governor.runner.link import Link
from governor.runner.outcomes import Line, Outcome


def work_in(
    directory: Path, sandbox: Sandbox | None, launch: dict[str, Any], link: Link
) -> Outcome:
    with (
        job_for(launch, link, directory, sandbox) as job,
        hosting_children(launch, link, partial(_work_as_child, directory, sandbox)),
    ):
        if job.conversation and not any(job.scratch.iterdir()):
            link.say(Line("notice", "The conversation is on another machine, so it starts anew."))
            job = replace(job, conversation=None)
        if sandbox:
            job = with_own_state(job)
        return attempt_between_captures(job, link, sandbox)


def _work_as_child(
    directory: Path, sandbox: Sandbox | None, launch: dict[str, Any], link: Link
) -> Outcome:
    """It shares its parent's checkout, where its own profile may have an overlay."""
    launch = with_overlay(launch, checkout_around(directory), link.post)
    return work_in(directory, sandbox, launch, link)
