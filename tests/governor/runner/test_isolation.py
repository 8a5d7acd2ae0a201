"""What the real sandbox shows of a made-up home."""

import os
import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from governor.runner import attempts
from governor.runner.agents.base import Invocation, Job
from governor.runner.isolation import find_sandbox, remove_links

pytestmark = pytest.mark.skipif(not find_sandbox(), reason="Bubblewrap cannot work here.")

SECRETS = [
    ".ssh/id_ed25519", ".config/gh/hosts.yml", ".cargo/credentials.toml", ".claude/history.jsonl",
    ".local/share/keyrings/login", ".local/share/agentsettings/login.json", "project/.env",
]  # fmt: skip


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")
    return path


def program(path, body):
    write(path, f"#!/bin/sh\n{body}").chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in SECRETS:
        write(tmp_path / "home" / name, "made-up secret")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_DATA_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    # Anything in /tmp is hidden already, so the test's folder would prove nothing about homes.
    monkeypatch.setattr("governor.runner.isolation.PRIVATE", [tmp_path / "tmp"])
    (tmp_path / "tmp").mkdir()
    return tmp_path / "home"


@pytest.fixture
def job(home):
    directory, scratch = home / ".local/state/worktree", home / ".local/state/runs/1"
    directory.mkdir(parents=True), scratch.mkdir(parents=True)
    folders = [
        home,
        *(home / f for f in (".local/bin", ".cargo/bin", "project/bin", ".nvm/now/bin")),
    ]
    path = os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"])
    return Job({"agent": "claude"}, "", False, directory, scratch, {}, {"PATH": path})


def printed(command, job):
    return subprocess.run(command, env=job.environment, capture_output=True, text=True).stdout


def as_agent(line, job, **options):
    remove_links(job.scratch)
    job = attempts.ADAPTERS[job.plan["agent"]].in_sandbox(job)
    return printed(find_sandbox(**options).wrap(["/bin/sh", "-c", line], job), job)


def test_the_home_is_hidden_but_programs_installed_in_it_run(home, job):
    program(home / ".cargo/bin/built", "echo built")
    program(home / "project/bin/task", "echo task")
    link(home / ".local/bin/native", program(home / ".local/share/native/1.0", "echo native"))
    modules = home / ".nvm/v22/lib/node_modules"
    program(modules / "cli/cli.js", f"cat {write(modules / 'dependency/index.js', 'npm')}")
    link(home / ".nvm/v22/bin/cli", "../lib/node_modules/cli/cli.js")
    link(home / ".nvm/now", "v22")
    venv = home / ".local/share/pipx/tool"
    program(venv / "bin/tool", f"cat {write(venv / 'lib/tool.py', 'pipx')}")
    link(home / ".local/bin/tool", venv / "bin/tool")
    link(home / ".local/bin/key", home / SECRETS[0])

    look = f"built; task; native; cli; tool; grep -R secret {home}; echo Work. > work"
    assert as_agent(look, job).split() == ["built", "task", "native", "npm", "pipx"]
    assert (job.directory / "work").read_text() == "Work.\n"


def test_programs_run_that_pnpm_mise_or_a_wrapper_script_starts(home, job):
    pnpm, local = home / ".local/share/pnpm", home / ".claude/local"
    program(pnpm / "bin/one", f"cat {write(pnpm / 'global/v11/cli.js', 'pnpm')}")
    job.environment["PATH"] += f":{pnpm}/bin"
    program(home / ".local/bin/two", f"cat {write(home / '.config/mise/config.toml', 'mise')}")
    wrapped = program(local / "node_modules/.bin/cli", "echo wrapped")
    link(home / ".local/bin/three", program(local / "cli", f"exec {wrapped}"))
    assert as_agent("one; two; three", job).split() == ["pnpm", "mise", "wrapped"]


def test_only_the_cli_gets_its_login(home, job):
    login = write(home / ".claude/.credentials.json", "login")
    look = f"cat {job.scratch}/claude/.credentials.json || cat {login}"
    assert as_agent(look, job) == "login\n"
    server = find_sandbox().wrap_server(job, ["/bin/sh", "-c", look], job.directory)
    assert printed(server, job) == ""
    job.plan["agent"] = "codex"
    assert as_agent(look, job) == ""


def test_a_link_that_one_attempt_leaves_shows_the_next_nothing(home, job, monkeypatch):
    key, planted = home / SECRETS[0], job.scratch / "claude/.credentials.json"
    program(
        home / ".local/bin/claude", f"cat {key} >> seen; echo ran >> seen; ln -s {key} {planted}"
    )
    invocation = Invocation([])
    adapter = attempts.ADAPTERS["claude"]
    monkeypatch.setattr(adapter, "prepare", lambda self: invocation)
    job.plan.update(timeout_minutes=None, retry={"model_fallback": [], "attempts": 1})
    line = SimpleNamespace(say=print, stopped=SimpleNamespace(is_set=bool), metering=nullcontext)

    for _ in range(2):
        attempts.attempt_until_done(job, line, find_sandbox())

    assert planted.readlink() == key
    assert (job.directory / "seen").read_text() == "ran\nran\n"


def test_show_opens_part_of_the_home_but_never_our_data(home, job):
    write(home / ".local/share/fonts/list", "fonts")
    look = f"cd {home}/.local/share; cat fonts/list agentsettings/* keyrings/*"
    options = {"shown": [home / ".local/share"], "hidden": [home / ".local/share/keyrings"]}
    assert as_agent(look, job, **options) == "fonts\n"
