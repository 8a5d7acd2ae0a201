"""The presets that run beside the agent, from their pinned installs, on a real checkout."""

import subprocess

import pytest
from starlette.responses import HTMLResponse
from starlette.routing import Route, Router

from capabilities.mcps.presets import PRESETS
from tests.support.agents import Developer
from tests.support.models import MockModel, call, say
from tests.support.relay import relayed
from tests.support.server import serving
from tests.support.tools import PATH, installed

pytestmark = pytest.mark.external


def add_preset(deployed, name, program):
    """With its arguments, but an installed program in place of npx or uvx."""
    config = next(preset for preset in PRESETS if preset.name == name).config
    own = [argument for argument in config["args"] if argument != "-y"][1:]
    config = config | {"command": installed(program), "args": own, "env": {"PATH": PATH}}
    deployed.post("/mcps", name=name, label=name.title(), config=config, beside_agent=True)


def beside(deployed, name, directory):
    slug = deployed.post(
        "/profiles", name=name, capability_allowlist=[f"{name}.*"], autonomy_level="autonomous"
    )["slug"]
    run = deployed.post("/runs", project="default", profile=slug, local=True)
    return relayed(deployed.url, run["token"], run["plan"], directory)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "qwen"])
def test_git_works_on_the_checkout_beside_a_real_cli(deployed, git, tmp_path, agent):
    script = [
        call("git__git_add", repo_path=".", files=["notes.txt"]),
        call("git__git_reset", repo_path="."),
        say("Staged."),
    ]
    with MockModel(script) as model:
        developer = Developer(deployed, model, tmp_path)
        developer.environment["AGENTSETTINGS_TRUST_SERVERS"] = "1"
        (developer.checkout / "notes.txt").write_text("Notes")
        launcher = developer.run(agent, "--model", "mock", capability_allowlist=["git.git_add"])
    assert launcher.run["status"] == "succeeded", launcher.stderr
    assert model.requests[0].offered("git__git_reset") is None
    staged = subprocess.check_output(["git", "-C", developer.checkout, "ls-files"], text=True)
    assert staged == "notes.txt\n"


@pytest.fixture(scope="module")
def git(deployed):
    add_preset(deployed, "git", "mcp-server-git")


def test_git_finds_the_checkout_from_a_subfolder(deployed, git, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "docs").mkdir()
    with beside(deployed, "git", tmp_path / "docs") as agent:
        assert "notes.txt" in agent.call("git__git_status", repo_path=".").content[0].text


def test_files_are_those_of_the_checkout_and_no_others(deployed, tmp_path):
    add_preset(deployed, "files", "mcp-server-filesystem")
    (checkout := tmp_path / "checkout").mkdir()
    with beside(deployed, "files", checkout) as agent:
        agent.result("files__write_file", path="notes.txt", content="Notes")
        assert "Access denied" in agent.refusal("files__list_directory", path=str(tmp_path))
    assert (checkout / "notes.txt").read_text() == "Notes"


def test_playwright_keeps_one_browser_on_a_localhost_page(deployed, tmp_path):
    add_preset(deployed, "playwright", "playwright-mcp")
    site = Router([Route("/", lambda _: HTMLResponse("<h1>Under construction</h1>"))])
    with serving(site) as url, beside(deployed, "playwright", tmp_path) as agent:
        agent.result("playwright__browser_navigate", url=url)
        assert "Under construction" in agent.call("playwright__browser_snapshot").content[0].text
