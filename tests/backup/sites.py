"""A data directory and its database, which the real commands are run against."""

import json
import subprocess
import sys

from tests.support.commands import agentsettings, environment


class Site:
    def __init__(self, directory, **variables):
        self.directory, self.shared = directory, variables
        self.variables = {"AGENTSETTINGS_HOME": str(directory / "home"), **variables}

    def run(self, *arguments):
        result = agentsettings(*arguments, **self.variables)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def refusal(self, *arguments):
        result = agentsettings(*arguments, **self.variables)
        assert (result.returncode, result.stderr[:7]) == (1, "Error: "), result.stderr
        return result.stderr

    def manage(self, *arguments):
        variables = environment(
            **{"DJANGO_SETTINGS_MODULE": "agentsettings.settings", **self.variables}
        )
        command = [sys.executable, "-m", "django", *arguments, "--verbosity", "0"]
        result = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def migrate(self):
        """As a starting server does."""
        code = "from agentsettings.server.migrating import migrate; migrate()"
        self.manage("shell", "--command", code)

    def call(self, function, module="contents"):
        """Runs a function of a module of this folder there."""
        code = f"from tests.backup.{module} import {function}; {function}()"
        return self.manage("shell", "--command", code)

    def tables(self):
        return json.loads(self.call("dump"))
