"""A launched run's work in a directory, whether a person's own or a runner's worktree."""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agentsettings.common.home import data_directory
from capabilities.agents import Agent
from governor.protocol.outcomes import Line, Outcome
from governor.protocol.plan import extended
from governor.protocol.skills import LAUNCHER_HEADER
from governor.runner.agents import ADAPTERS
from governor.runner.agents.base import GATEWAY, TOKEN_VARIABLE, Job
from governor.runner.attempts import attempt_until_done, interrupted
from governor.runner.checkout import checkout_around, with_overlay
from governor.runner.children import hosting_children
from governor.runner.hooks.coverage import Coverage
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.gateway import Gateway
from governor.runner.hooks.helper import Hook, KeepAlive, serving
from governor.runner.hooks.machine import RealMachine
from governor.runner.hooks.program import LAUNCHER_VARIABLE
from governor.runner.hooks.session import Session
from governor.runner.hooks.skills import SkillGuard
from governor.runner.isolation import Sandbox
from governor.runner.link import Link
from governor.runner.locks.clis import ONLY_THE_HOOK, Wanted
from governor.runner.locks.files import LockedFiles, TooMany, find_locked
from governor.runner.locks.git import tracked_files_skipped
from governor.runner.process import without_our_settings
from governor.runner.relay import relay_for
from governor.runner.skill_folders import SkillFolders, lent_to, runs_folder
from profiles.policy.locks import goes_beyond_starter
from profiles.visual_checks import visual_checks_in

KEEP_SCRATCH_SECONDS = 30 * 24 * 60 * 60


def work_in(
    directory: Path, sandbox: Sandbox | None, launch: dict[str, Any], link: Link
) -> Outcome:
    job, as_child = _job_for(launch, link, directory), partial(_work_as_child, directory, sandbox)
    if job.conversation and not any(job.scratch.iterdir()):
        link.say(Line("notice", "The conversation is on another machine, so it starts anew."))
        job = replace(job, conversation=None)
    with (
        _with_skills(job, link) as job,
        _locked(job, link, sandbox) as (job, sandbox),
        _served(job, link, sandbox) as job,
        hosting_children(launch, link, as_child),
    ):
        if visual_checks_in(job.plan["post_flight_checks"]):
            return _attempt_between_screenshots(job, link, sandbox)
        return attempt_until_done(job, link, sandbox)


def _job_for(launch: dict[str, Any], link: Link, directory: Path) -> Job:
    return Job(
        plan=launch["plan"],
        prompt=launch["prompt"],
        interactive=launch["interactive"],
        directory=directory,
        scratch=_scratch(link.api.url, launch["thread"]),
        # The address that reaches the API from here, whatever the server calls itself.
        servers={GATEWAY: f"{link.api.url}/mcp"},
        environment=without_our_settings() | {TOKEN_VARIABLE: launch["token"]},
        hidden=(data_directory(),),
        conversation=launch["conversation"],
        arguments=launch.get("arguments", ()),
    )


@contextmanager
def _with_skills(job: Job, link: Link) -> Iterator[Job]:
    """Their folders last until the block ends. A follow-up's are in the same place."""
    with lent_to(job.scratch) as folders:
        try:
            if names := job.plan["skills"]:
                with closing(Gateway(job.servers[GATEWAY], link.token)) as gateway:
                    folders.fetch(names, partial(gateway.ask, headers={LAUNCHER_HEADER: "1"}))
        except OSError as error:
            folders.remove()
            notice = f"Skills have no folders in this run, only skill.read. {error}"
            link.say(Line("notice", notice))
        if folders.has_files():
            where = f"The scripts and other files of a skill are in {folders.path}/<its name>/."
            prompt = extended(job.plan["system_prompt"], where)
            job = replace(job, plan={**job.plan, "system_prompt": prompt})
        yield replace(job, skills=folders if folders.names() else None)


@contextmanager
def _locked(job: Job, link: Link, sandbox: Sandbox | None) -> Iterator[tuple[Job, Sandbox | None]]:
    """Hands what rules deny to the runner's sandbox, or else to the CLI's own."""
    if not (sandbox or "shell" in job.plan["native_tools"]):
        yield job, None
        return
    files = _files_to_lock(job, link, on_runner=bool(sandbox))
    if sandbox:
        with (
            replace(sandbox, locked=files).reaching(job, link.say) as sandbox,
            tracked_files_skipped(
                files, job.environment, partial(sandbox.wrap_server, job, start_in=job.directory)
            ),
        ):
            yield job, sandbox
        return
    wanted = Wanted(files, job.locks["unreachable"], goes_beyond_starter(job.locks))
    if (traits := Agent(job.plan["agent"]).traits).enforcement.sandbox:
        with tracked_files_skipped(files, job.environment, list):
            yield replace(job, to_lock=wanted), None
        return
    if wanted:
        notice = f"{traits.label} gets no sandbox for denied files and hosts. {ONLY_THE_HOOK}"
        link.say(Line("notice", notice))
    yield job, None


def _files_to_lock(job: Job, link: Link, *, on_runner: bool) -> LockedFiles:
    """A huge checkout is left out, except where a runner has an admin's rules to hold."""
    find = partial(find_locked, job.locks, job.checkout[0], Path.home(), on_runner=on_runner)
    for in_checkout, which in [(True, "in the checkout"), (False, "elsewhere")]:
        try:
            return find(in_checkout=in_checkout)
        except TooMany as error:
            if on_runner and (goes_beyond_starter(job.locks) or not in_checkout):
                raise OSError(f"It cannot lock the files that rules deny. {error}") from None
            notice = f"{error} So denied files {which} are not locked. {ONLY_THE_HOOK}"
            link.say(Line("notice", notice))
    return LockedFiles(job.checkout[0])


@contextmanager
def _served(job: Job, link: Link, sandbox: Sandbox | None) -> Iterator[Job]:
    """The job's servers and its hook's helper run until the block ends."""
    # Servers act on files that the agent wrote, such as git's settings, so they are confined too.
    confine = partial(sandbox.wrap_server, job) if sandbox else None
    with relay_for(job.plan, link, job.directory, confine) as relay:
        job = replace(job, servers={**job.servers, **relay})
        with _hook_for(job, link) as hook:
            marked = {**job.environment, LAUNCHER_VARIABLE: str(hook.address_file)}
            yield replace(job, hook=hook, environment=marked)


@contextmanager
def _hook_for(job: Job, link: Link) -> Iterator[Hook]:
    """Every adapter keeps other MCP servers out, so none can have the name of one of ours."""
    cli, machine = ADAPTERS[job.plan["agent"]], RealMachine.around(job.checkout[0])
    with closing(Gateway(job.servers[GATEWAY], link.token)) as gateway:
        skills = SkillGuard(SkillFolders.of(job.scratch.name), gateway.ask, is_only_source=True)
        can_prompt = cli.can_prompt(job)
        session = Session(cli.dialect, machine, gateway.judge, job.servers, can_prompt, skills)
        coverage = Coverage(cli.program, cli.dialect)

        def respond(payload: Json, keep_alive: KeepAlive) -> Json:
            # A prompt costs money even if every call that follows is refused.
            if (
                link.refusal
                and job.interactive
                and payload["hook_event_name"] == cli.dialect.prompt
            ):
                return {"decision": "block", "reason": link.refusal}
            return session.respond(payload, keep_alive)

        # Beside the scratch folder and not in it, where a sandboxed agent may write.
        with serving(respond, job.scratch.parent, coverage) as hook:
            yield hook


def _scratch(url: str, thread: int) -> Path:
    """Shared by a run's follow-ups."""
    root = runs_folder()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in root.iterdir():
        with suppress(FileNotFoundError):  # Another run has just removed its hook's folder.
            if time.time() - old.stat().st_mtime >= KEEP_SCRATCH_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
    scratch = root / f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{thread}"
    scratch.mkdir(exist_ok=True)
    scratch.touch()
    return scratch


def _work_as_child(
    directory: Path, sandbox: Sandbox | None, launch: dict[str, Any], link: Link
) -> Outcome:
    """A delegated run works in its parent's checkout, which may hold an overlay for it too."""
    launch = with_overlay(launch, checkout_around(directory), link.post)
    return work_in(directory, sandbox, launch, link)


def _attempt_between_screenshots(job: Job, link: Link, sandbox: Sandbox | None) -> Outcome:
    from governor.runner.screenshots import take_screenshots  # Few runs need it.

    take_screenshots("before", job, link, sandbox)
    outcome = attempt_until_done(job, link, sandbox)
    if outcome.status != "succeeded":
        return outcome
    take_screenshots("after", job, link, sandbox)
    return interrupted(outcome) if link.stopped.is_set() else outcome
