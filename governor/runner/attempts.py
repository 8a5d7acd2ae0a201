"""Trying a job until it ends for good: retries, the fallback chain and the timeout."""

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from governor.protocol.outcomes import Failure, Line, Outcome
from governor.runner import process
from governor.runner.agents import ADAPTERS
from governor.runner.agents.base import Adapter, Invocation, Job
from governor.runner.isolation import Sandbox, remove_links
from governor.runner.link import Link

# What an adapter raises when a new version of its CLI has changed a format. It is caught, so that
# the run keeps its work and the runner goes on.
UNEXPECTED_SHAPE = (AttributeError, LookupError, TypeError)
UNHOOKED = (
    "{} did not run the hook that applies your rules. Update it, and check that no policy on "
    "this machine switches hooks off."
)


def attempt_until_done(job: Job, link: Link, sandbox: Sandbox | None = None) -> Outcome:
    policy, minutes = job.plan["retry"], job.plan["timeout_minutes"]
    # This clock stands still while a laptop sleeps, so sleep does not count towards the timeout.
    deadline = time.monotonic() + minutes * 60 if minutes else float("inf")
    fallbacks, retries = list(policy["model_fallback"]), policy["attempts"] - 1
    outcome = _attempt(job, link, sandbox, deadline)
    while not job.interactive and outcome.failure in {Failure.QUOTA, Failure.PROVIDER}:
        if outcome.failure is Failure.QUOTA and fallbacks:
            if refusal := link.flush()["refusal"]:
                return interrupted(outcome, refusal)
            job = replace(job, plan={**job.plan, "model": (model := fallbacks.pop(0))})
            link.say(Line("notice", f"Out of quota. Falling back to {model}."))
            link.post("fallback", {"model": model})
        elif retries and time.monotonic() + policy["interval_seconds"] < deadline:
            retries -= 1
            link.say(
                Line("notice", f"{outcome.reason} Retrying in {policy['interval_seconds']} s.")
            )
            if link.stopped.wait(policy["interval_seconds"]):
                return interrupted(outcome)
            if refusal := link.flush()["refusal"]:
                return interrupted(outcome, refusal)
        else:
            break
        outcome = _attempt(job, link, sandbox, deadline).after(outcome)
    return outcome


def find_program(agent: str, environment: Mapping[str, str]) -> str:
    adapter = ADAPTERS[agent]
    if path := shutil.which(adapter.program, path=environment.get("PATH")):
        return path
    raise click.ClickException(
        f"{adapter.program} is not on the PATH. Install it with: npm install -g {adapter.package}"
    )


def interrupted(outcome: Outcome, reason: str = "Interrupted.") -> Outcome:
    return replace(outcome, status="cancelled", failure=None, reason=reason)


def _attempt(job: Job, link: Link, sandbox: Sandbox | None, deadline: float) -> Outcome:
    cli = ADAPTERS[job.plan["agent"]]
    try:
        if sandbox:
            remove_links(job.scratch)
            job = cli.in_sandbox(job)
        outcome = _run(cli(job), link, sandbox, deadline)
    except (OSError, click.ClickException) as error:
        return Outcome("failed", Failure.LAUNCH, str(error))
    except UNEXPECTED_SHAPE as error:
        reason = f"The settings or the result of {cli.program} were not understood: {error!r}"
        return Outcome("failed", Failure.LAUNCH, reason)

    if link.stopped.is_set():
        return interrupted(outcome)
    if outcome.status != "succeeded" and time.monotonic() > deadline:
        return outcome.failed(Failure.TIMEOUT, f"Stopped after {job.plan['timeout_minutes']} min.")
    if outcome.status == "succeeded" and not job.interactive and not link.flush()["connected"]:
        return outcome.failed(
            Failure.LAUNCH, "The agent never reached the gateway, so had no tools."
        )
    return outcome


def _run(adapter: Adapter, link: Link, sandbox: Sandbox | None, deadline: float) -> Outcome:
    job, is_unhooked = adapter.job, False

    def should_stop() -> bool:
        is_over = link.stopped.is_set() or time.monotonic() > deadline
        return is_over or is_unhooked or adapter.out_of_quota()

    def on_event(event: dict[str, Any]) -> None:
        nonlocal is_unhooked
        for line in _lines_of(adapter, event):
            link.say(line)
            # A CLI runs the hook as it starts, well before its first call.
            is_unhooked |= line.kind == "tool" and not job.hook.heard.is_set()
        link.conversation = adapter.conversation

    job.hook.heard.clear()
    command, invocation = [find_program(job.plan["agent"], job.environment)], adapter.prepare()
    for notice in invocation.notices:
        link.say(Line("notice", notice))
    with (
        _confined(command, invocation, job, link, sandbox) as command,
        link.metering(adapter.new_requests),
    ):
        if job.interactive:
            exit_code, stderr = process.run_interactive(command, invocation, job, should_stop), ""
        else:
            exit_code, stderr = process.run_headless(
                command, invocation, job, on_event, should_stop
            )
    outcome = adapter.outcome(exit_code, stderr)
    link.conversation = adapter.conversation
    if is_unhooked or (job.interactive and outcome.turns and not job.hook.heard.is_set()):
        return outcome.failed(Failure.LAUNCH, UNHOOKED.format(adapter.program))
    return outcome


@contextmanager
def _confined(
    command: list[str], invocation: Invocation, job: Job, link: Link, sandbox: Sandbox | None
) -> Iterator[list[str]]:
    if sandbox is None:
        yield command
        return
    needed = [*job.servers.values(), f"http://127.0.0.1:{job.hook.port}", *invocation.providers]
    with sandbox.reaching(job, link.say, needed) as sandbox:
        yield sandbox.wrap(command, job, invocation.protected)


def _lines_of(adapter: Adapter, event: dict[str, Any]) -> Iterator[Line]:
    try:
        yield from adapter.read(event)
    except UNEXPECTED_SHAPE:
        yield Line("notice", f"A line from {adapter.program} was not understood.")
