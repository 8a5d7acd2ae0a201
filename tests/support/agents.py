"""The real `agentsettings run`, launching the pinned agent CLIs against a mock model."""

import os
import re
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import COMMAND, ROOT
from tests.support.server import eventually
from tests.support.tools import TOOLS, installed

KEY = "dummy-key"
PROGRAMS = ["claude", "codex", "gemini", "qwen"]
# For each agent, a model and one to fall back to.
MODELS = {
    "claude": ("claude-sonnet-4-5", "claude-haiku-4-5"),
    "codex": ("gpt-4.1", "gpt-4.1-mini"),
    "gemini": ("gemini-2.5-pro", "gemini-3-flash-preview"),
    "qwen": ("qwen3-coder-plus", "qwen-plus"),
    "openrouter": ("openai/gpt-4.1", "openai/gpt-4.1-mini"),
}
CODEX_CONFIG = """\
model_provider = "mock"
analytics.enabled = false
check_for_update_on_startup = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
"""


def provider_variables(url):
    """Dummy keys, the mock's address and no telemetry, for every CLI."""
    return {
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENAI_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{url}/v1",
        "GEMINI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": url,
        "OPENROUTER_API_KEY": f"{KEY}-for-openrouter",
        "OPENROUTER_BASE_URL": f"{url}/v1",
    }


def agent_environment(home, url):
    """All that a CLI is given. Fills the throw-away `home` with what it reads only from files."""
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    folders = [*{str(Path(installed(name)).parent) for name in PROGRAMS}, str(TOOLS / "node/bin")]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    basics = {"PATH": path, "HOME": str(home), "PYTHONPATH": str(ROOT), "LC_ALL": "C.UTF-8"}
    # Otherwise Gemini CLI and Qwen Code compile their large bundles at every start.
    return basics | provider_variables(url) | {"NODE_COMPILE_CACHE": str(ROOT / ".node_cache")}


class Developer:
    """Someone with a home and a checkout, signed in to a deployment as its owner."""

    def __init__(self, deployed, model, directory):
        self.deployed, self.home, self.checkout = deployed, directory / "home", directory / "repo"
        self.environment = agent_environment(self.home, model.url) | {
            "AGENTSETTINGS_URL": deployed.url,
            "AGENTSETTINGS_TOKEN": deployed.token,
        }
        subprocess.run(["git", "init", "-q", self.checkout], env=self.environment, check=True)

    def profile(self, **fields):
        return self.deployed.post("/profiles", name=secrets.token_hex(4), **fields)["slug"]

    def pending(self):
        return self.deployed.api.get("/decisions?status=pending").json()["items"]

    def run(self, agent, *options, prompt="Do the work.", **profile):
        """A headless run to its end, under a new profile with these fields."""
        with self.running(agent, *options, prompt=prompt, **profile) as launcher:
            return launcher.wait()

    def running(self, agent, *options, prompt="Do the work.", **profile):
        slug = self.profile(default_agent=agent, **profile)
        return self.start("run", "default", agent, "--profile", slug, "-p", prompt, *options)

    def command(self, *arguments, **variables):
        with self.start(*arguments, **variables) as launcher:
            return launcher.wait()

    @contextmanager
    def start(self, *arguments, **variables):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command, environment = [*COMMAND, *map(str, arguments)], self.environment | variables
        with subprocess.Popen(command, env=environment, cwd=self.checkout, text=True, **pipes) as p:
            try:
                yield Launcher(self.deployed, p)
            finally:
                p.kill()


class Launcher:
    """After `wait` it has `code`, `stdout` and `stderr`."""

    def __init__(self, deployed, process):
        self.deployed, self.process = deployed, process

    def wait(self):
        self.stdout, self.stderr = self.process.communicate(timeout=120)
        self.code = self.process.returncode
        return self

    def until(self, condition):
        """The condition's first true value, which must come while the command is running."""

        def holds():
            assert self.process.poll() is None, self.wait().stderr
            return condition()

        return eventually(holds, seconds=90)

    @property
    def run(self):
        """The finished run, as the server has it."""
        announced = re.search(r"^Run (\d+)", self.stderr, re.MULTILINE)
        assert announced, self.stderr
        return self.deployed.api.get(f"/runs/{announced[1]}").json()
