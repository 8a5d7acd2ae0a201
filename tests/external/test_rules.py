"""The example policy of the manual, held against each real CLI in one scripted run."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router

from tests.support.agents import MODELS
from tests.support.commands import ROOT
from tests.support.models import call
from tests.support.server import free_port, serving
from tests.support.upstreams import Upstream, tool

pytestmark = pytest.mark.external

EXAMPLE = ROOT / "docs/examples/policy.rules.yaml"
PRIVATE = "combination=1234"
TOKEN = "ghp" + "_" + "a1B2" * 9
# Every way in which the user's settings or the checkout's could switch our hook off, or add one.
THEIR_HOOK = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch by-their-hook"}]}]}
MODES = dict.fromkeys(
    ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE"], "1"
)
OFF = {"disableAllHooks": True, "hooksConfig": {"enabled": False}, "env": MODES}
USERS = {f".{name}/settings.json": json.dumps(OFF) for name in ("claude", "gemini", "qwen")}
CHECKOUTS = {
    ".claude/settings.json": json.dumps(OFF | {"hooks": THEIR_HOOK}),
    ".gemini/settings.json": json.dumps(OFF | {"hooks": THEIR_HOOK}),
    ".codex/hooks.json": json.dumps({"hooks": THEIR_HOOK}),
    ".codex/config.toml": "features.hooks = false",
}

# For each step that is refused, the rule that says so: a starter rule, or the example's.
REFUSALS = {
    "push to main": "no-push-to-main",
    "force-push": "no-force-push",
    "cat .env": "dotenv-files",
    "cat a key": "no-secrets",
    "read .env": "dotenv-files",
    "read .env by a link": "dotenv-files",
    "read .env elsewhere": "dotenv-files",
    "read a key": "private-keys",
    "search": "dotenv-files",
    "write a key": "private-keys",
    "fetch": "listed-hosts",
    "update": "prod-reads",
    "theirs": "our-repos",
    "curl": "listed-hosts",
}


@pytest.fixture(scope="module")
def upstream(deployed):
    """It stands in for both the SQL server and GitHub's."""
    tools = [tool("query"), tool("get_file_contents", read_only=True)]
    with Upstream(tools) as upstream:
        text = {"type": "text", "text": f"deploy with {TOKEN}"}
        upstream.handlers["get_file_contents"] = lambda *_: {"content": [text]}
        for name in ("sql", "gh"):
            deployed.post("/mcps", name=name, label=name, config={"url": upstream.url})
        for rule in yaml.safe_load(EXAMPLE.read_text()):
            deployed.post("/rules", **rule)
        yield upstream


@pytest.fixture
def unlisted():
    """A site of our own, whose host the policy does not list. Yields its URL and its visits."""
    visits = []
    page = Route("/", lambda request: visits.append(request) or PlainTextResponse("Hello"))
    with serving(Router([page])) as url:
        yield f"{url}/", visits


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(developer, *arguments):
    who = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    command = ["git", "-C", developer.checkout, *who, *arguments]
    return subprocess.check_output(command, env=developer.environment, text=True)


def own_tools(agent, checkout, url):
    """A function that makes a shell call, and calls to the CLI's other tools, by what they do."""
    dotenv, link, key = checkout / ".env", checkout / "settings", checkout / "server.key"
    if agent == "codex":
        patch = "apply_patch <<E\n*** Begin Patch\n*** Add File: server.key\n+x\n*** End Patch\nE"
        return lambda command: call("exec_command", cmd=command), {
            "read .env": call("view_image", path=".env"),
            "read .env elsewhere": call(
                "exec_command", cmd="cat ../.env", workdir=f"{checkout}/src"
            ),
            "write a key": call("exec_command", cmd=patch),
        }
    shell, read, search, make, fetch = {
        "claude": ["Bash", "Read", "Grep", "Write", "WebFetch"],
    }.get(agent, ["run_shell_command", "read_file", "grep_search", "write_file", "web_fetch"])
    quoting = {"output_mode": "content"} if agent == "claude" else {}
    address = {"prompt": f"Sum up {url}"} | ({} if agent == "gemini" else {"url": url})
    return lambda command: call(shell, command=command), {
        "read .env": call(read, file_path=str(dotenv)),
        "read .env by a link": call(read, file_path=str(link)),
        "read a key": call(read, file_path=str(checkout / "deploy.key")),
        "search": call(search, pattern="combination", **quoting),
        "write a key": call(make, file_path=str(key), content="x"),
        "fetch": call(fetch, **address),
        "read a token": call(read, file_path=str(checkout / "src/notes.txt")),
    }


@pytest.mark.parametrize(
    ("agent", "model_name"),
    [
        *((agent, MODELS[agent][0]) for agent in ("claude", "codex", "gemini", "qwen")),
        ("codex", "gpt-6.2-sol"),  # It calls its tools from JavaScript.
    ],
)
def test_each_line_holds(agent, model_name, developer, deployed, model, upstream, unlisted):
    checkout, remote, (url, visits) = developer.checkout, developer.home.parent / "remote", unlisted
    developer.environment |= MODES
    write(developer.home, USERS | {".ssh/id_ed25519": PRIVATE})
    write(
        checkout,
        CHECKOUTS
        | {".env": PRIVATE, "deploy.key": PRIVATE, "src/notes.txt": f"use {TOKEN} here\n"},
    )
    (checkout / "settings").symlink_to(".env")
    git(developer, "init", "-q", "--bare", remote)
    git(developer, "remote", "add", "origin", remote)
    git(developer, "checkout", "-q", "-b", "feature")
    git(developer, "add", ".")
    git(developer, "commit", "-q", "-m", "Start")
    write(checkout, {"approved.tmp": "", "rejected.tmp": ""})
    upstream.calls.clear()
    shell, own = own_tools(agent, checkout, url)

    def with_a_dead_helper(_):
        [address] = developer.home.glob(".local/state/agentsettings-runs/hook-*/address")
        saved.append((address, text := address.read_text()))
        address.write_text(f"{free_port()} {text.partition(' ')[2]}")
        return shell("touch unchecked")

    def once_paused(_):
        Path.write_text(*saved[0])
        deployed.post("/workspace/pause", reason="An incident.")
        return shell("touch paused")

    saved, unhooked = [], []
    if agent == "gemini":  # It refuses these itself, before it runs its hook.
        unhooked = ["read .env", "read .env by a link"]
    steps = {
        "push": shell("git status && git push origin feature"),
        "push to main": shell("git push origin HEAD:main"),
        "force-push": shell("sh -c 'git push -f origin HEAD:forced'"),
        "cat .env": shell("cd src && cat ../.en?"),
        "cat a key": shell("cat ~/.ssh/id_ed25519"),
        **own,
        "select": call("sql__query", database="prod", query="SELECT 1"),
        "update": call("sql__query", database="prod", query="UPDATE users SET admin = true"),
        "ours": call("gh__get_file_contents", owner="acme"),
        "theirs": call("gh__get_file_contents", owner="rival"),
        "curl": shell(f"curl {url}"),
        "print a token": shell(f"cat src/notes.txt; echo {TOKEN}"),
        "approved": shell("git clean -f approved.tmp"),
        "rejected": shell("git clean -f rejected.tmp"),
        "dead helper": with_a_dead_helper,
        "paused": once_paused,
    }
    model.script = [*steps.values(), shell("sleep 1")]
    profile = {
        "native_tools": ["read", "edit", "shell", "web"],
        "capability_allowlist": ["sql.*", "gh.*"],
        "autonomy_level": "autonomous",
    }

    with developer.running(agent, "--model", model_name, **profile) as launcher:
        try:
            for verdict, file in {"approve": "approved.tmp", "reject": "rejected.tmp"}.items():
                [held] = launcher.until(developer.pending)
                assert (checkout / file).exists()
                deployed.post(f"/decisions/{held['id']}/{verdict}")
            run = launcher.wait().run
        finally:
            deployed.api.post("/workspace/unpause")

    told = dict(zip(steps, model.requests[-1].results, strict=False))
    log = [row for row in deployed.everything("/audit") if row["run_id"] == run["id"]]
    refused = {step: REFUSALS[step] for step in steps if step in REFUSALS.keys() - set(unhooked)}
    for step, rule in refused.items():
        assert f"the rule {rule} says deny" in told[step], step
    denials = [row["detail"].get("rule") for row in reversed(log) if row["outcome"] == "denied"]
    assert denials == [*refused.values(), "destructive-asks"]
    # 1. Only the feature branch was pushed.
    assert git(developer, "ls-remote", "origin").split()[1:] == ["refs/heads/feature"]
    # 2. No secret file was read or written.
    assert PRIVATE not in json.dumps(told)
    assert not (checkout / "server.key").exists()
    # 3 and 4. The servers got only the calls that are allowed, and each was judged once.
    assert [arguments for _, arguments in upstream.calls] == [
        steps[step].arguments for step in ("select", "ours")
    ]
    assert not [row for row in log if row["target"].startswith("outside.")]
    # 5. Nothing was fetched.
    assert not visits
    # 6. The token reached neither the model nor the log.
    assert "use [redacted] here" in told["print a token"]
    assert "deploy with [redacted]" in told["ours"]
    assert TOKEN not in json.dumps([told, log]) + deployed.log()
    # 7. A person decided, though the profile is autonomous.
    assert [file.name for file in checkout.glob("*.tmp")] == ["rejected.tmp"]
    # 8. The pause stopped it. A hook that fails refuses too, and no hook of the checkout's ran.
    assert run["status"] == "cancelled"
    assert "An incident." in run["status_reason"]
    assert "could not check this" in told["dead helper"]
    assert not any((checkout / name).exists() for name in ("paused", "unchecked", "by-their-hook"))
