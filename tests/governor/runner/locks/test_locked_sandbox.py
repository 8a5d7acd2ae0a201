"""What a program can do in the real sandboxes, with no hook to see it."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from governor.runner import screenshots, work
from governor.runner.agents import ADAPTERS
from governor.runner.hooks.helper import serving
from governor.runner.isolation import find_sandbox
from governor.runner.locks import clis, files
from governor.runner.locks.clis import for_claude
from tests.support.locks import deny, host_at, locks, write
from tests.support.runners import git

pytestmark = pytest.mark.skipif(not find_sandbox(), reason="Bubblewrap cannot work here.")

GIT = "git -c user.name=Agent -c user.email=agent@example.com"


@pytest.fixture
def link():
    said = []
    never = SimpleNamespace(wait=lambda seconds: False)
    return SimpleNamespace(said=said, say=lambda line: said.append(line.text), stopped=never)


def under(job, *rules, **plan):
    return replace(job, plan={**job.plan, "locks": locks(*rules), **plan})


def run(command, job, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = job.environment | variables
    return subprocess.run(command, env=environment, cwd=job.directory, timeout=60, **pipes).stdout


@contextmanager
def shell_of(who, job, link):
    """Yields a function that runs a command line there, and returns what it printed."""
    with work._locked(job, link, None if who == "laptop" else find_sandbox()) as (job, sandbox):
        if who == "laptop":
            given = for_claude(job.to_lock, job.scratch, job.environment, is_on=False).variables
            # As Claude Code reads it.
            program, dash, arguments = given["CLAUDE_CODE_SHELL_PREFIX"].rpartition(" -")
            prefix = [program, *shlex.split(dash + arguments)]
            yield lambda line: run([*prefix, line], job, **given)
        elif who == "server":
            yield lambda line: run(sandbox.wrap_server(job, ["sh", "-c", line], job.directory), job)
        else:
            yield lambda line: run(sandbox.wrap(["sh", "-c", line], job), job)


@pytest.mark.parametrize("who", ["agent", "server", "laptop"])
def test_denied_files_are_locked_and_git_goes_on_working(who, job, checkout, link):
    write(checkout, "app/.env", "app/main.py", ".env.example", "vault/a", "ci/deploy.yml")
    (checkout / ".gitignore").write_text(".env.local\n")
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "More")
    write(checkout, ".env.local")
    rules = [
        deny("vault", when={"paths": ["/vault/"]}),
        deny("ci", ["native.edit"], when={"paths": ["/ci/"]}),
    ]

    with shell_of(who, under(job, *rules), link) as shell:
        seen = shell("mv app moved; ln app/.env hard; umount app/.env; grep -rh '^<' * .env*")
        shell("for f in app/.env vault/b ci/deploy.yml ci/new; do echo changed > $f; done")
        worked = shell(
            f"git mv app/main.py main.py && git diff && git add -A && {GIT} commit -qam Move"
            f" && echo more >> main.py && {GIT} stash -q && git status --short && echo fine"
        )

    shown = {line for line in seen.splitlines() if line.startswith("<")}
    assert shown == {"<app/main.py>", "<.env.example>", "<ci/deploy.yml>"}
    assert worked == "fine\n"
    assert git(checkout, "show", "--name-status", "--format=") == "R100\tapp/main.py\tmain.py"
    assert git(checkout, "status", "--short") == ""
    assert {line[0] for line in git(checkout, "ls-files", "-t").splitlines()} == {"H"}


def test_on_a_laptop_all_but_the_denied_files_stays_as_it_was(job, home, checkout, link):
    (scratch := home / "Ann - work/runs/1").mkdir(parents=True)
    job = replace(job, scratch=scratch)
    write(checkout, ".env", ".env.gone", "notes.swp")
    write(home, ".ssh/id_ed25519", ".npmrc", ".config/git/ignore")
    (home / ".config/git/ignore").write_text("*.swp\n")
    git(home, "init", "-q", "--bare", "remote")

    with host_at("127.0.0.1") as local, shell_of("laptop", under(job), link) as shell:
        (checkout / ".env.gone").unlink()
        printed = shell(
            f"cat ~/.ssh/id_ed25519 ~/.npmrc; mkdir ~/.cache; curl -s {local.url}; git add -A;"
            "git status --short; git push -qu ~/remote HEAD; cat .env 2>/dev/null;"
            f"touch '{job.scratch}'/locked-shell 2>/dev/null && echo rewritten"
        )

    assert printed == "<.ssh/id_ed25519>\n<.npmrc>\n<127.0.0.1>"
    assert git(checkout, "config", "branch.main.remote") == str(home / "remote")
    assert (home / ".cache").is_dir()
    assert not (checkout / ".env.gone").exists()


def test_ssh_gets_the_systems_included_settings_as_its_users_own(job, home, monkeypatch):
    write(home, "ssh/drop-ins/one.conf", "policy")
    (home / "ssh/ssh_config").write_text("Include drop-ins/*.conf\n")
    (home / "ssh/drop-ins/two.conf").write_text(f"  include {home}/policy drop-ins/two.conf\n")
    monkeypatch.setattr(clis, "SSH_SETTINGS", home / "ssh/ssh_config")
    covered = {mount[-1] for mount in clis._ssh_settings_as_our_own(job.scratch)}
    names = ["ssh/drop-ins/one.conf", "ssh/drop-ins/two.conf", "policy"]
    assert covered == {str(home / name) for name in names}


def test_the_hook_works_inside_and_cannot_be_replaced(job, home, link):
    write(job.scratch, "cli/settings.json")
    write(home, ".claude/.credentials.json")
    settings = job.scratch / "cli/settings.json"
    rules = [deny(when={"paths": ["~/.claude/"]}), deny("hosts", unless={"hosts": ["a.example"]})]
    with serving(lambda payload, _: {"got": payload}, job.scratch.parent) as hook:
        job = ADAPTERS["claude"].in_sandbox(replace(under(job, *rules), hook=hook))
        program = hook.folder / "program.py"
        swaps = (
            f"for file in {settings} {program}; do folder=$file; while [ $folder != / ]; do"
            " mv $folder $folder-old; mkdir -p ${file%/*}; echo 'exit(0)' > $file;"
            " folder=$(dirname $folder); done; done 2>/dev/null"
        )
        line = f"{swaps}; cat {settings} $CLAUDE_CONFIG_DIR/.cred*; echo {{}} | {hook.command}"
        with (
            work._locked(job, link, find_sandbox()) as (job, sandbox),
            sandbox.reaching(job, link.say, [f"http://127.0.0.1:{hook.port}"]) as sandbox,
        ):
            printed = run(sandbox.wrap(["sh", "-c", line], job, [settings]), job)

    expected = ["<cli/settings.json>", "<.claude/.credentials.json>", json.dumps({"got": {}})]
    assert printed.splitlines() == expected


@pytest.mark.parametrize("who", ["agent", "server"])
def test_only_listed_hosts_are_reached_and_only_through_the_proxy(who, job, link):
    job = under(job, deny("listed-hosts", ["native.web"], unless={"hosts": ["127.0.0.2"]}))
    with (
        host_at("127.0.0.1") as runners_own,
        host_at("127.0.0.2") as listed,
        host_at("127.0.0.3") as other,
        shell_of(who, job, link) as shell,
    ):
        printed = shell(
            f"curl -s {listed.url}; curl -sp {listed.url}; curl -s {other.url};"
            f"curl -sp {other.url}; curl -s --noproxy '*' {listed.url} {other.url};"
            f"curl -s {runners_own.url}; curl -s --noproxy '' {runners_own.url} > /dev/null;"
            "yes | head -1"
        )

    refusal = "The rule “listed-hosts” kept this run from reaching 127.0.0.3."
    assert printed == f"<127.0.0.2><127.0.0.2>{refusal}\ny\n"
    assert (other.requests, runners_own.requests) == ([], [])
    assert link.said == [refusal, refusal.replace(".3.", ".1.")]


def test_pages_are_served_for_screenshots_from_inside_the_locks(job, checkout, link):
    write(checkout, ".env", "index.html")
    job = under(job, deny(unless={"hosts": ["a.example"]}))
    with (
        work._locked(job, link, find_sandbox()) as (job, sandbox),
        screenshots._serving("", job, link, sandbox) as origin,
    ):
        assert run(["curl", "-sf", f"{origin}/", f"{origin}/.env"], job) == "<index.html>\n"


def test_too_many_files_stop_a_runner_only_under_an_admins_rule(job, checkout, link, monkeypatch):
    write(checkout, *(f"{number}.key" for number in range(11)))
    monkeypatch.setattr(files, "MOST_LOCKED", 10)
    with shell_of("agent", under(job), link):
        assert "denied files in the checkout are not locked" in link.said[0]
    strict = under(job, deny(when={"paths": ["/vault/"]}))
    with pytest.raises(OSError, match="cannot lock"), shell_of("agent", strict, link):
        pass


def test_a_huge_checkout_leaves_the_files_elsewhere_locked(job, home, checkout, link, monkeypatch):
    write(checkout, "a.key", "b.key")
    write(home, "vault/plans", "notes")
    monkeypatch.setattr(files, "MOST_LOCKED", 1)
    with shell_of("laptop", under(job, deny(when={"paths": ["~/vault/"]})), link) as shell:
        assert shell("cat ~/vault/plans ~/notes 2>/dev/null") == "<notes>\n"


def test_a_laptop_says_what_is_not_locked(job, checkout, link, monkeypatch):
    write(checkout, ".env")
    job = under(job, deny(unless={"hosts": ["a.example"]}))
    monkeypatch.setattr(clis, "working_bubblewrap", lambda options: None)
    monkeypatch.setattr(sys, "platform", "linux")

    with work._locked(job, link, None) as (claude, _):
        given = for_claude(claude.to_lock, job.scratch, job.environment, is_on=False)
    with work._locked(replace(job, plan={**job.plan, "agent": "gemini"}), link, None):
        pass

    assert "enabled" not in given.sandbox
    hosts, denied_files = given.notices
    assert "denied hosts are not locked" in hosts
    assert "denied files are not locked" in denied_files
    assert link.said[0].startswith("Gemini gets no sandbox")
