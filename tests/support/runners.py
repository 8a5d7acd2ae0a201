"""Repositories for runners to work on, and a runner's side of the API."""

import os
import subprocess
import uuid

from django.test import Client

from governor.runs.runner_tokens import runner_token_issue
from tests.support.api import Api


def git(directory, *arguments):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.com"]
    command = ["git", "-C", directory, *identity, *arguments]
    return subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True).strip()


def make_repository(directory):
    directory.mkdir()
    (directory / "README.md").write_text("Hello.\n")
    git(directory, "init", "-q", "-b", "main")
    git(directory, "add", ".")
    git(directory, "commit", "-qm", "Begin")
    return directory


class Bearer(Api):
    def __init__(self, token):
        self.token, self.client = token, Client(headers={"Authorization": f"Bearer {token}"})


class Claimant(Bearer):
    def __init__(self, actor, groups=(), agents=("claude",), isolates=True):
        super().__init__(runner_token_issue(actor, name="Build box", groups=list(groups)))
        self.description = {"key": str(uuid.uuid4()), "name": "box", "agents": list(agents)}
        self.description["isolates"] = isolates

    def claim(self):
        response = self.post("/claims", self.description)
        assert response.status_code in {201, 204}, response.content
        return response.json() if response.content else None
