"""`agentsettings run` and `resume`: a run in the user's own directory."""

import json
import os
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agentsettings.client.api import Api, Refused, Unreachable
from governor.protocol.arguments import describe_plan, naming_profile
from governor.protocol.outcomes import Failure, Outcome
from governor.protocol.plan import Plan
from governor.protocol.repositories import without_credentials
from governor.runner import terminal
from governor.runner.agents import ADAPTERS
from governor.runner.attempts import find_program
from governor.runner.checkout import checkout_around, matched_globs, read_overlay, with_overlay
from governor.runner.git import Git, GitError, changes_in
from governor.runner.link import Link
from governor.runner.passing_on import passed_to
from governor.runner.process import stopping_on
from governor.runner.work import work_in

EXIT_CODES = {"succeeded": 0, "needs_review": 0, "cancelled": 130}


def run(request: dict[str, Any], arguments: Sequence[str] = ()) -> int:
    api = Api()
    request, arguments = _completed(api, request, arguments)
    try:
        find_program(request["agent"], os.environ)
    except click.ClickException:
        _ask(api, "/runs/plan", request)  # If the request is wrong too, say that first.
        raise
    return _execute(api, _ask(api, "/runs", request) | {"arguments": arguments})


def resume(run_id: int, prompt: str | None, action: int | None) -> int:
    api = Api()
    find_program(api.get(f"/runs/{run_id}")["plan"]["agent"], os.environ)
    request = {"prompt": prompt, "action": action}
    return _execute(api, api.post(f"/runs/{run_id}/resume", json=request))


def print_plan(request: dict[str, Any], arguments: Sequence[str], *, as_json: bool) -> None:
    api = Api()
    request, _ = _completed(api, request, arguments)
    plan: Plan = _ask(api, "/runs/plan", request)
    if files := read_overlay(checkout_around(Path.cwd()), plan["profile"]):
        plan = api.post("/runs/plan", json=request | {"checkout_overlay": files})
    click.echo(json.dumps(plan, indent=2) if as_json else describe_plan(plan))


def _completed(
    api: Api, request: dict[str, Any], arguments: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The request with this checkout's remote, and the arguments that the CLI may have."""
    passed = passed_to(ADAPTERS[request["agent"]].program, arguments)
    request = request | {"remote": _remote_here(), "model": passed.model or request["model"]}
    if passed.model or passed.other_models:
        plan: Plan = _ask(api, "/runs/plan", request)
        if plan["model"] and plan["origins"]["model"] == "profile (fixed)":
            passed.require_keeping_to(plan["model"])
    return request, passed.arguments


def _remote_here() -> str:
    try:
        return without_credentials(Git(Path.cwd())("remote", "get-url", "origin"))
    except GitError:
        return ""


def _ask(api: Api, path: str, request: dict[str, Any]) -> Any:
    """Posts the request. If its --profile is refused, suggests a profile with a similar name."""
    try:
        return api.post(path, json=request)
    except Refused as refusal:
        if not (request["profile"] and refusal.message.startswith("Pinned agent profile")):
            raise
        profiles = api.get("/profiles", params={"limit": 500})["items"]
        enabled = [profile["slug"] for profile in profiles if profile["enabled"]]
        own = [profile["handle"] for profile in api.get("/me/profiles")["items"]]
        message = naming_profile(refusal.message, request["profile"], [*enabled, *own])
        raise Refused(refusal.status, message) from None


def _execute(api: Api, launch: dict[str, Any]) -> int:
    if launch["status"] != "running":
        terminal.announce(launch, api.url + launch["page"])
        terminal.conclude(api.get(f"/runs/{launch['id']}"))
        return 1
    with (
        Link(api, launch, terminal.show) as link,
        stopping_on(link.stopped, signal.SIGINT, signal.SIGTERM, signal.SIGHUP),
    ):
        # Every ending is reported, or the server would take the run for a live one.
        try:
            outcome = _work(launch, link)
        except Unreachable:
            raise
        except click.Abort:
            outcome = Outcome("cancelled", reason="Interrupted.")
        except Exception as error:
            outcome = Outcome("failed", Failure.LAUNCH, f"The launcher failed: {error}")
        ended = link.finish(outcome)
    terminal.conclude(ended)
    return EXIT_CODES.get(ended["status"], 1)


def _work(launch: dict[str, Any], link: Link) -> Outcome:
    here = Path.cwd()
    launch = with_overlay(launch, checkout_around(here), link.post)
    terminal.announce(launch, link.api.url + launch["page"])
    with changes_in(here) as diff:
        outcome = replace(work_in(here, None, launch, link), diff=diff())
    globs = matched_globs(launch["plan"], here)
    return replace(outcome, matched_globs=globs, branch=_branch_here())


def _branch_here() -> str:
    """By this, the server tells which pull request the run's work went into."""
    try:
        return Git(Path.cwd())("branch", "--show-current")[:200]
    except GitError:
        return ""
