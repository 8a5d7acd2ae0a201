"""`agentsettings run` and `resume`: a run in the user's own directory."""

import json
import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agentsettings.client.api import Api
from governor.runner import terminal
from governor.runner.attempts import find_program
from governor.runner.checkout_overlay import checkout_around, read_overlay, with_overlay
from governor.runner.git import changes_in
from governor.runner.globs import matched_globs
from governor.runner.link import Link
from governor.runner.process import on_signals
from governor.runner.work import work_in

EXIT_CODES = {"succeeded": 0, "needs_review": 0, "cancelled": 130}


def print_plan(request: dict[str, Any], *, as_json: bool) -> None:
    api = Api()
    plan = api.post("/runs/plan", json=request)
    if files := read_overlay(checkout_around(Path.cwd()), plan["profile"]):
        plan = api.post("/runs/plan", json=request | {"checkout_overlay": files})
    click.echo(json.dumps(plan, indent=2) if as_json else terminal.describe(plan))


def run(request: dict[str, Any]) -> int:
    api = Api()
    try:
        find_program(request["agent"], os.environ)
    except click.ClickException:
        api.post("/runs/plan", json=request)  # What is wrong with the request matters more.
        raise
    return _execute(api, api.post("/runs", json=request))


def resume(run_id: int, prompt: str | None, action: int | None) -> int:
    api = Api()
    find_program(api.get(f"/runs/{run_id}")["plan"]["agent"], os.environ)
    request = {"prompt": prompt, "action": action}
    return _execute(api, api.post(f"/runs/{run_id}/resume", json=request))


def _execute(api: Api, launch: dict[str, Any]) -> int:
    def post(action: str, body: dict[str, Any]) -> Any:
        return api.post(f"/runs/{launch['id']}/{action}", json=body)

    launch = with_overlay(launch, checkout_around(Path.cwd()), post)
    terminal.announce(launch, api.url + launch["page"])
    if launch["status"] != "running":
        terminal.conclude(api.get(f"/runs/{launch['id']}"))
        return 1
    with Link(api, launch, terminal.show) as link:

        def interrupt() -> None:
            if link.stopped.is_set():
                raise KeyboardInterrupt
            link.stopped.set()

        with on_signals(interrupt, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with changes_in(Path.cwd()) as diff:
                outcome = replace(work_in(Path.cwd(), None, launch, link), diff=diff())
            matched = matched_globs(launch["plan"], Path.cwd())
            ended = link.finish(replace(outcome, matched_globs=matched))
    terminal.conclude(ended)
    return EXIT_CODES.get(ended["status"], 1)
