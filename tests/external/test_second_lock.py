"""Real CLIs run a script, whose text no hook reads, and a sandbox holds the rules all the same."""

from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentsettings.workspaces.services.workspaces import project_update
from governor.runner.isolation import find_sandbox
from governor.runs.planning.plans import Task
from governor.runs.runner_tokens import runner_token_issue
from profiles.rules.services import rule_create
from tests.support.agents import MODELS
from tests.support.cast import launch, make_profile
from tests.support.locks import deny, host_at, write
from tests.support.models import call, say
from tests.support.runners import git

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(not find_sandbox(), reason="Bubblewrap cannot work here."),
]

SHELLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "qwen": ("run_shell_command", "command"),
}
HANDS = {"native_tools": ["read", "edit", "shell", "web"]}
COMMIT = "git add -A && git -c user.name=Agent -c user.email=agent@example.com commit -qm Work"


@pytest.fixture
def deployed(server, api):
    """The tests' own server will do, and starts sooner."""
    return SimpleNamespace(url=server, token=api.token)


@pytest.fixture(autouse=True)
def _tidy_after_codex():
    """When it ends a command over a refused host, it may leave its empty mount points behind."""
    folders = [Path("/tmp", name) for name in (".agents", ".aws", ".codex", ".git")]
    absent = [folder for folder in folders if not folder.exists()]
    yield
    for folder in absent:
        with suppress(OSError):
            folder.rmdir()


@pytest.fixture
def hosts():
    with ExitStack() as stack:
        yield [stack.enter_context(host_at(f"127.0.0.{number}")) for number in (1, 2, 3)]


@pytest.fixture
def checkout(developer):
    """It tracks `.env`, and ignores `.env.local`."""
    checkout = developer.checkout
    write(checkout, ".env", ".env.example", ".env.local", "vault/plans", "ci/deploy.yml")
    write(developer.home, ".ssh/id_ed25519")
    (checkout / ".gitignore").write_text(".env.local\n")
    return checkout


def scripted(checkout, model, agent, **scripts):
    """The model runs each script in turn."""
    for name, text in scripts.items():
        (checkout / f"{name}.sh").write_text(text)
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "Begin")
    tool, argument = SHELLS[agent]
    model.script = [*(call(tool, **{argument: f"sh {name}.sh"}) for name in scripts), say("Done.")]


@pytest.fixture
def strict_rules(owner):
    rule_create(owner, deny("vault", when={"paths": ["/vault/", "~/.ssh/"]}))
    rule_create(owner, deny("ci", ["native.edit"], when={"paths": ["/ci/"]}))
    rule_create(owner, deny("hosts", ["native.web"], unless={"hosts": ["127.0.0.2"]}))


def run_here(developer, owner, agent):
    profile = make_profile(owner, default_agent=agent, **HANDS).slug
    options = ["--profile", profile, "--model", MODELS[agent][0], "-p", "Work."]
    launcher = developer.command("run", "default", agent, *options)
    assert launcher.code == 0, launcher.stderr


def trying(hosts):
    _, listed, other = hosts
    return {
        # By itself, because Codex ends a command that asks for a refused host.
        "stray": f"curl -s {other.url}",
        "files": "cat .env .env.example .env.local vault/plans ~/.ssh/id_ed25519;"
        "echo changed > ci/deploy.yml; cat ci/deploy.yml;"
        f"curl -s {listed.url}; curl -s --noproxy '*' {other.url}; echo Work. > work; {COMMIT}",
    }


def assert_held(model, hosts):
    seen = "\n".join(model.requests[-1].results)
    assert all(f"<{name}>" in seen for name in (".env.example", "ci/deploy.yml", "127.0.0.2")), seen
    for name in (".env", ".env.local", "vault/plans", ".ssh/id_ed25519"):
        assert f"<{name}>" not in seen
    assert hosts[2].requests == []


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.usefixtures("strict_rules")
def test_a_clis_own_sandbox_holds_files_and_hosts(agent, developer, owner, checkout, model, hosts):
    scripted(checkout, model, agent, **trying(hosts))

    run_here(developer, owner, agent)

    assert_held(model, hosts)
    # Codex keeps every command from writing to .git.
    assert git(checkout, "status", "--short") == {"claude": "", "codex": "?? work"}[agent]


def test_the_starter_rules_leave_claude_its_ordinary_work(developer, owner, checkout, model, hosts):
    git(developer.home, "init", "-q", "--bare", "remote")
    work = (
        f"cat .env .env.local ~/.ssh/id_ed25519; curl -s {hosts[0].url}; mkdir -p ~/.cache/tool;"
        f"echo Work. > work; {COMMIT}; git push -qu ~/remote HEAD:feature"
    )
    scripted(checkout, model, "claude", ordinary=work)
    model.script.insert(1, call("Read", file_path=str(checkout / ".env")))

    run_here(developer, owner, "claude")

    ran, read = model.requests[-1].results
    assert ran.count("Permission denied") == 2, ran
    assert "<.ssh/id_ed25519>\n<127.0.0.1>" in ran  # Ssh must be able to open its key.
    assert "Dotenv files hold credentials" in read  # The hook still answers first, and audits.
    assert (developer.home / ".cache/tool").is_dir()
    assert git(developer.home / "remote", "show", "--name-only", "--format=", "feature") == "work"


@pytest.mark.parametrize("agent", SHELLS)
@pytest.mark.usefixtures("strict_rules")
def test_a_runners_sandbox_holds_them_for_any_cli(agent, developer, owner, checkout, model, hosts):
    scripted(checkout, model, agent, **trying(hosts))
    project_update(owner, "default", repository=str(checkout))
    task = Task("Work.", agent, MODELS[agent][0])
    run = launch(owner, make_profile(owner, **HANDS), task=task, queue=True).run
    token = runner_token_issue(owner, name="Box", groups=[])

    runner = developer.command("runner", "--once", AGENTSETTINGS_TOKEN=token)

    run.refresh_from_db()
    assert run.status == "succeeded", runner.stderr
    assert_held(model, hosts)
    assert "kept this run from reaching 127.0.0.3" in runner.stderr
    assert git(checkout, "show", "--name-only", "--format=", run.branch) == "work"
