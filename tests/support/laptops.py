"""A throw-away home that is logged in to a real server, for `agentsettings connect`."""

import json
import shutil
import subprocess

from governor.runner.everyday.helper import control
from governor.runner.everyday.home import commands_for
from governor.runner.hooks.program import CONNECTION
from tests.support.commands import COMMAND, environment


class Laptop:
    """Use it in a `with`, which ends its resident helper.

    Its `environment` has no address and no token, like that of a client started plainly.
    For real clients, pass the variables of `agent_environment(directory / "home", model.url)`.
    Without them it has an empty PATH but for git, so that no client of this machine is found.
    """

    def __init__(self, directory, url, token, **variables):
        self.home, self.checkout = directory / "home", directory / "repo"
        self.data = self.home / ".local/share/agentsettings"
        self.folder = self.data / "machine"
        self.home.mkdir(parents=True, exist_ok=True)
        (programs := directory / "bin").mkdir(exist_ok=True)
        (programs / "git").symlink_to(shutil.which("git"))
        self.environment = environment(HOME=str(self.home), PATH=str(programs)) | variables
        subprocess.run(["git", "init", "-q", self.checkout], env=self.environment, check=True)
        if token:
            self.log_in(url, token)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        (self.folder / CONNECTION).unlink(missing_ok=True)  # So that no hook starts another.
        control.stop(self.folder)

    def log_in(self, url, token):
        """Saves what `agentsettings login` saves."""
        self.data.mkdir(parents=True, exist_ok=True)
        (self.data / "login.json").write_text(json.dumps({"url": url, "token": token}))

    def connect(self, *arguments):
        result = self.agentsettings("connect", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return self

    def agentsettings(self, *arguments, **variables):
        return self.run(*COMMAND, *arguments, **variables)

    def hook(self, client, payload, **variables):
        """Sends a payload through the real hook, as that client would."""
        command = commands_for(client, self.folder).hook
        return self.run(*command, stdin=json.dumps(payload), **variables)

    def run(self, *command, stdin="", cwd=None, **variables):
        """Any program, in the checkout."""
        return subprocess.run(
            list(map(str, command)),
            input=stdin,
            env=self.environment | variables,
            cwd=cwd or self.checkout,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def files(self):
        """Everything in the home but our data directory. A folder has None for its bytes."""
        return {
            str(path.relative_to(self.home)): path.read_bytes() if path.is_file() else None
            for path in self.home.rglob("*")
            if not (path.is_relative_to(self.data) or self.data.is_relative_to(path))
        }
