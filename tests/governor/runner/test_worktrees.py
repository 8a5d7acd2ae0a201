import os
import shutil

import pytest

from governor.runner.claimed.pull_requests import NotOpened, open_pull_request
from governor.runner.claimed.worktrees import Worktree, empty_directory
from governor.runner.git import changes_in
from tests.support.runners import git, make_repository


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "origin")


@pytest.fixture
def worktree(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with empty_directory("server", 1) as directory:
        worktree = Worktree(directory, str(repository), "main", "agentsettings/run-1")
        worktree.check_out()
        yield worktree


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_another_runner_carries_on_the_branch(worktree, repository):
    (worktree.directory / "README.md").unlink()
    (worktree.directory / "README.md").mkdir()
    (worktree.directory / "README.md/one").write_text("First.\n")
    worktree.commit("One")
    worktree.push()
    shutil.rmtree(worktree.mirror)

    with empty_directory("server", 2) as directory:
        later = Worktree(directory, str(repository), "", worktree.branch)
        later.check_out()
        (directory / "two").write_text("Second.\n")
        diff = later.commit("Two")
        later.push()

    assert {"-Hello.", "+First.", "+Second."} <= set(diff.splitlines())
    assert git(repository, "log", "--format=%s", worktree.branch).split() == ["Two", "One", "Begin"]


def check_out(repository, number):
    with empty_directory("server", number) as directory:
        worktree = Worktree(directory, str(repository), "main", f"agentsettings/run-{number}")
        worktree.check_out()
        return worktree


def test_branches_and_mirrors_go_after_thirty_days_without_use(worktree, repository, tmp_path):
    def wait(days):
        for path in worktree.mirror.parent.rglob("*"):
            os.utime(path, (0, path.stat().st_mtime - days * 24 * 60 * 60))

    other = check_out(make_repository(tmp_path / "other"), 2)
    wait(29)
    check_out(repository, 3)
    assert other.mirror.exists()
    wait(2)
    check_out(repository, 4)

    assert {path.stem for path in worktree.mirror.parent.iterdir()} == {worktree.mirror.name}
    assert git(worktree.mirror, "for-each-ref", "--format=%(refname)").split() == [
        f"refs/{kind}/agentsettings/run-{n}" for kind in ("bases", "heads") for n in (3, 4)
    ]


def test_a_killed_runners_worktree_is_removed_and_a_live_ones_is_not(worktree, repository):
    (left := worktree.directory.with_name("left-9")).mkdir()
    left.with_suffix(".lock").touch()
    check_out(repository, 2)
    assert list(left.parent.glob("left*")) == []
    assert (worktree.directory / "README.md").exists()


def test_the_runner_executes_no_hook_or_setting_of_the_agents(worktree, tmp_path):
    trap = script(tmp_path / "trap", f"touch {tmp_path}/sprung")
    nested = make_repository(worktree.directory / "nested")
    for checkout in (worktree.directory, nested):
        (checkout / ".gitattributes").write_text("* filter=trap diff=trap\n")
        for setting in ("core.fsmonitor", "filter.trap.clean", "diff.trap.command"):
            git(checkout, "config", setting, str(trap))
        for hook in ("pre-commit", "pre-push", "reference-transaction"):
            shutil.copy(trap, checkout / ".git/hooks" / hook)

    assert "filter=trap" in worktree.commit("Work")
    worktree.push()
    assert not (tmp_path / "sprung").exists()


def test_a_local_diff_is_the_runs_own_and_leaves_the_checkout_alone(repository, tmp_path):
    (repository / "mine").write_text("Before the run.\n")
    before = {p: p.read_bytes() for p in (repository / ".git").rglob("*") if p.is_file()}

    with changes_in(repository) as diff, changes_in(tmp_path) as outside:
        (repository / "new").write_text("During it.\n")
        assert "+During it." in diff()
        assert "Before" not in diff()
        assert outside() == ""

    assert {p: p.read_bytes() for p in (repository / ".git").rglob("*") if p.is_file()} == before


def test_gh_is_given_the_title_and_body_as_text(worktree, tmp_path, monkeypatch):
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotOpened, match="not installed"):
        open_pull_request(worktree, "Title", "Body", draft=False)

    monkeypatch.setenv("PATH", f"{tmp_path}:{path}")
    note = f'(echo "$@"; cat) > {tmp_path}/asked; echo https://example.com/pull/1'
    script(tmp_path / "gh", f'[ "$2" = list ] && exit; {note}')

    url = open_pull_request(worktree, "--web", "$(id)", draft=False)
    assert url == "https://example.com/pull/1"
    asked = (tmp_path / "asked").read_text()
    assert "--base=main --title=--web" in asked
    assert asked.endswith("\n$(id)")


TOKEN = "ghp" + "_" + "a1B2" * 9
KEY_LINES = ["-----BEGIN RSA " + "PRIVATE KEY-----", "MIIE" * 16, "-----END RSA PRIVATE KEY-----"]


def test_a_credential_is_found_in_any_commit_and_any_kind_of_file(worktree):
    files = {
        "key": "\n".join(KEY_LINES),
        "odd\nname.bin": f"\0{TOKEN}\0",
        ".gitattributes": "* -diff",
        "manual.md": "AKIA" + "IOSFODNN7EXAMPLE, ghp_" + "x" * 36 + ', password = "swordfish"',
    }
    for name, text in files.items():
        (worktree.directory / name).write_text(text)
    worktree.commit("One")
    assert worktree.credentials() == ["key", "odd\nname.bin"]


def test_a_credential_that_the_repository_has_may_be_kept_or_moved(worktree, repository):
    (worktree.directory / "old").write_text(TOKEN)
    worktree.commit("Someone else's")
    worktree.push()
    shutil.rmtree(worktree.mirror)

    with empty_directory("server", 2) as directory:
        later = Worktree(directory, str(repository), "main", worktree.branch)
        later.check_out()
        (directory / "old").unlink()
        (directory / "new").write_text(f"token: {TOKEN}")
        later.commit("Move")
        assert later.credentials() == []
