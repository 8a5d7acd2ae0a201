"""Trying a job until it ends for good: retries, the fallback chain and the timeout."""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import click

from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner import process
from governor.runner.agents import ADAPTERS
from governor.runner.agents.base import Adapter, Job
from governor.runner.isolation import remove_links
from governor.runner.link import Link

# Takes the command that starts the CLI, and may put a sandbox in front of it.
Wrap = Callable[[list[str], Job], list[str]]
# A CLI's formats change between its versions. That must not cost the run's work, or the runner.
UNEXPECTED_SHAPE = (AttributeError, LookupError, TypeError)


def find_program(agent: str, environment: Mapping[str, str]) -> str:
    adapter = ADAPTERS[agent]
    if path := shutil.which(adapter.program, path=environment.get("PATH")):
        return path
    raise click.ClickException(
        f"{adapter.program} is not on the PATH. Install it with: npm install -g {adapter.package}"
    )


def attempt_until_done(job: Job, link: Link, wrap: Wrap | None = None) -> Outcome:
    policy, minutes = job.plan["retry"], job.plan["timeout_minutes"]
    # This clock stands still while a laptop sleeps.
    deadline = time.monotonic() + minutes * 60 if minutes else float("inf")
    fallbacks, retries = list(policy["model_fallback"]), policy["attempts"] - 1
    outcome = _attempt(job, link, wrap, deadline)
    while not job.interactive and outcome.failure in {Failure.QUOTA, Failure.PROVIDER}:
        if outcome.failure is Failure.QUOTA and fallbacks:
            job = replace(job, plan={**job.plan, "model": (model := fallbacks.pop(0))})
            link.say(Line("notice", f"Out of quota. Falling back to {model}."))
            link.post("fallback", {"model": model})
        elif retries and time.monotonic() + policy["interval_seconds"] < deadline:
            retries -= 1
            link.say(
                Line("notice", f"{outcome.reason} Retrying in {policy['interval_seconds']} s.")
            )
            if link.stopped.wait(policy["interval_seconds"]):
                return replace(outcome, status="cancelled", failure=None, reason="Interrupted.")
        else:
            break
        outcome = _attempt(job, link, wrap, deadline).after(outcome)
    return outcome


def _attempt(job: Job, link: Link, wrap: Wrap | None, deadline: float) -> Outcome:
    adapter = ADAPTERS[job.plan["agent"]](job)
    on_event = partial(_pass_on, adapter, link)

    def should_stop() -> bool:
        return link.stopped.is_set() or adapter.out_of_quota() or time.monotonic() > deadline

    try:
        if wrap:
            remove_links(job.scratch)
        command, invocation = [find_program(job.plan["agent"], job.environment)], adapter.prepare()
        command = wrap(command, job) if wrap else command
        if job.interactive:
            outcome = adapter.outcome(
                process.run_interactive(command, invocation, job, should_stop), ""
            )
        else:
            outcome = adapter.outcome(
                *process.run_headless(command, invocation, job, on_event, should_stop)
            )
    except (OSError, click.ClickException) as error:
        return Outcome("failed", Failure.LAUNCH, str(error))
    except UNEXPECTED_SHAPE as error:
        reason = f"The settings or the result of {adapter.program} were not understood: {error!r}"
        return Outcome("failed", Failure.LAUNCH, reason)
    link.conversation = adapter.conversation

    if link.stopped.is_set():
        return replace(outcome, status="cancelled", failure=None, reason="Interrupted.")
    if outcome.status != "succeeded" and time.monotonic() > deadline:
        return outcome.failed(Failure.TIMEOUT, f"Stopped after {job.plan['timeout_minutes']} min.")
    if outcome.status == "succeeded" and not job.interactive and not link.flush()["connected"]:
        return outcome.failed(
            Failure.LAUNCH, "The agent never reached the gateway, so had no tools."
        )
    return outcome


def _pass_on(adapter: Adapter, link: Link, event: dict[str, Any]) -> None:
    try:
        for line in adapter.read(event):
            link.say(line)
    except UNEXPECTED_SHAPE:
        link.say(Line("notice", f"A line from {adapter.program} was not understood."))
    link.conversation = adapter.conversation
