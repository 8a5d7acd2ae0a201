"""A whole deployment: the real `agentsettings serve`, in its own process, on its own database."""

import atexit
import json
import os
import re
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import psycopg
from django.conf import settings

from tests.support.cast import PASSWORD
from tests.support.commands import COMMAND, agentsettings, environment
from tests.support.programs import Program
from tests.support.server import lasting_port

EMAIL = "owner@example.com"
KEYS = ["AGENTSETTINGS_SECRET_KEY", "AGENTSETTINGS_ENCRYPTION_KEY"]


class Deployment(Program):
    def __init__(self, directory, workers, variables):
        self.home, self.token, port = directory / "home", None, lasting_port()
        variables = {name: str(value) for name, value in variables.items()}
        variables = environment(AGENTSETTINGS_HOME=str(self.home), **variables)
        command = [*COMMAND, "serve", "--port", port, "--workers", workers]
        super().__init__(command, port, directory / "serve.log", variables)
        self.api = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            timeout=60,
            verify=False,
            trust_env=False,
            # On a busy machine, the server can close an idle connection just as it is reused.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    def bootstrap(self):
        """Creates Acme and its owner, whose token `api` sends from then on."""
        arguments = ["bootstrap", "--email", EMAIL, "--workspace", "Acme"]
        result = agentsettings(*arguments, AGENTSETTINGS_PASSWORD=PASSWORD, **self.environment)
        assert result.returncode == 0, result.stderr
        reply = json.loads(result.stdout)
        self.use_token(reply["token"])
        return reply

    def use_token(self, token):
        self.token = token
        self.api.headers["Authorization"] = f"Bearer {token}"

    def is_ready(self):
        try:
            return super().is_ready() and self.api.get(f"{self.url}/healthz").is_success
        except httpx2.TransportError:  # A starting server first listens for a moment, as a test.
            return False

    def post(self, path, /, **body):
        """The reply to an API request that must succeed."""
        response = self.api.post(path, json=body)
        assert response.is_success, f"{response.text}\n{self.log()}"
        return response.json()

    def everything(self, path, **filters):
        """Every item of a list. A history may grow meanwhile, so it is followed by `older`."""
        items, query = [], filters | {"limit": 1000}
        while True:
            page = self.api.get(path, params=query).raise_for_status().json()
            items += page["items"]
            if page.get("older"):
                query["before"] = page["older"]
            elif "older" not in page and len(items) < page["count"]:
                query["offset"] = len(items)
            else:
                return items

    def launch(self, **profile):
        """Starts a run under a new profile with these fields, and returns the run's token."""
        slug = self.post("/profiles", name=f"Profile {secrets.token_hex(4)}", **profile)["slug"]
        return self.post("/runs", project="default", profile=slug)["token"]


@contextmanager
def deployment(directory, workers=1, *, bootstrap=True, **variables):
    """With Acme and its owner or, without `bootstrap`, started for the very first time."""
    template = _template(os.environ.get("TEST_DATABASE_URL")) if bootstrap else None
    with fresh_database(like=template and template.environment) as database:
        deployed = Deployment(directory, workers, database | variables)
        if template:
            shutil.copytree(template.home, deployed.home)
            deployed.use_token(template.token)
        with deployed.api, deployed:
            yield deployed


@cache
def _template(database_server):
    """Bootstrapped once and never started. A copy is much quicker than migrating again."""
    atexit.register((stack := ExitStack()).close)
    directory = Path(stack.enter_context(TemporaryDirectory()))
    template = Deployment(directory, 1, stack.enter_context(fresh_database()))
    template.bootstrap()
    return template


@contextmanager
def fresh_database(like=None):
    """The variables that select a fresh database: none for SQLite, which lives in the home.

    `like` takes the variables of an earlier one, whose rows and keys the new one then has.
    """
    if not (url := os.environ.get("TEST_DATABASE_URL")):
        yield {}
        return
    name, server = f"deployment_{secrets.token_hex(6)}", settings.DATABASES["default"]
    address = {key.lower(): server[key] or None for key in ("HOST", "PORT", "USER", "PASSWORD")}
    location, mark, options = url.partition("?")
    keys = {key: like[key] if like else secrets.token_urlsafe() for key in KEYS}
    with psycopg.connect(dbname="postgres", autocommit=True, **address) as connection:
        template = re.search(r"deployment_\w+", like["DATABASE_URL"])[0] if like else "template1"
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield {"DATABASE_URL": f"{location.rpartition('/')[0]}/{name}{mark}{options}", **keys}
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
