import pytest

from governor.runner.locks import files
from governor.runner.locks.files import TooMany, find_locked
from tests.support.locks import deny, locks, write


def found(home, checkout, *rules, on_runner=False):
    locked = find_locked(locks(*rules), checkout, home, on_runner=on_runner)

    def names(paths):
        inside = (path for path in paths if path.is_relative_to(home))
        return {str(path.relative_to(home)).removeprefix("project/") for path in inside}

    return names(locked.unreadable), names(locked.unwritable)


@pytest.mark.parametrize("on_runner", [True, False])
def test_the_starter_rules_lock_a_projects_secrets_and_nothing_that_work_needs(
    home, checkout, on_runner
):
    secrets = {".env", "apps/[id]/.env.local", "deploy/Server.KEY", "build/.env.production"}
    needed = [
        ".env.example", "ca.pem", "deploy/id_rsa.pub", "node_modules/tls/test.key",
        ".venv/pyvenv.cfg", ".venv/share/key.pem", "api/.env/pyvenv.cfg", "api/.env/include/a.h",
        "tests/certificates/server.key",
    ]  # fmt: skip
    write(checkout, *secrets, *needed, ".claude/settings.json", ".claude/notes.md")
    write(home, ".ssh/id_ed25519", ".npmrc", ".codex/auth.json", ".config/gh/hosts.yml")

    assert found(home, checkout, on_runner=on_runner) == (secrets, {".claude/settings.json"})


def test_the_starter_rules_spare_the_logins_of_someone_who_works_in_their_home(home):
    write(home, ".ssh/id_ed25519")
    assert found(home, home) == (set(), set())


def test_an_admins_rule_reaches_the_home_and_the_fixtures(home, checkout):
    write(home, ".ssh/id_ed25519", ".ssh/config", "vault/a", "vault/open/b")
    write(checkout, "tests/server.key", "data/deep/a.csv", "data/README.md", "other/data/a.csv")
    paths = ["~/.ssh/", "~/vault/", "*.key", "/data/**", "!README.md"]
    rule = deny(when={"paths": paths}, unless={"paths": ["~/vault/open/"]})

    unreadable, _ = found(home, checkout, rule)

    assert unreadable == {".ssh", "vault/a", "tests/server.key", "data/deep"}


def test_edits_in_one_folder_only_lock_the_rest_of_the_checkout(home, checkout):
    write(checkout, "src/a.py", "docs/a.md", "docs/deep/b.md")
    rule = deny(tools=["native.edit"], unless={"paths": ["/src/"]})
    assert found(home, checkout, rule) == (set(), {"README.md", "docs"})


def test_a_link_locks_its_target_unless_that_is_the_systems(home, checkout):
    write(home, "shared/variables")
    (checkout / ".env").symlink_to(home / "shared/variables")
    (checkout / ".env.local").symlink_to("/bin/sh")
    (checkout / ".env.gone").symlink_to("nowhere")
    (checkout / ".env.loop").symlink_to(".env.loop")
    (checkout / ".env.here").symlink_to(".")
    locked = find_locked(locks(), checkout, home, on_runner=False)
    assert locked.unreadable == (home / "shared/variables",)


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_LOCKED"])
def test_the_search_is_bounded(home, checkout, monkeypatch, limit):
    write(checkout, *(f"{number}.key" for number in range(6)))
    monkeypatch.setattr(files, limit, 5)
    with pytest.raises(TooMany, match="more than 5"):
        found(home, checkout)
