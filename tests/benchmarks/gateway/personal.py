"""The gateway as a company runs it: each caller is a person, with a credential and caps."""

import secrets
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tests.benchmarks.gateway.governed import governed
from tests.benchmarks.load import CALLERS
from tests.support.commands import ROOT

ADD_MEMBERS = """
from agentsettings.workspaces.access import actor_in
from agentsettings.workspaces.models import Role, Scope, User, Workspace
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.tokens import token_create

for number in range({people}):
    user = User.objects.create(email=f"person{{number}}@example.com")
    member_add(user, workspace := Workspace.objects.get(), Role.MEMBER)
    actor = actor_in(user, workspace.slug)
    print(token_create(actor, name="Load", scope=Scope.RUN, days=1))
"""


def with_a_person_for_each_caller(gateway, *, sets_secrets):
    """The echo tool of `up`, in a run for each of as many members."""
    deployed, profile, tokens = gateway.deployed, gateway.add_profile("up"), []
    shell = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "--command"]
    shell.append(ADD_MEMBERS.format(people=CALLERS))
    for token in subprocess.check_output(shell, env=deployed.environment, text=True).split():
        post = partial(deployed.api.post, headers={"Authorization": f"Bearer {token}"})
        if sets_secrets:
            own = {"name": "TOKEN", "value": secrets.token_hex(20)}
            post("/me/secrets", json=own).raise_for_status()
        run = post("/runs", json={"project": "default", "profile": profile})
        tokens.append(run.raise_for_status().json()["token"])
    return replace(gateway.target("up", [profile]), tokens=tokens)


@contextmanager
def personal_and_capped(directory, upstream):
    """A target in a deployment of its own, since a workspace's cap binds all of its runs."""
    with governed(directory) as own:
        config = {"url": upstream.url, "headers": {"Authorization": "Bearer ${{ personal.TOKEN }}"}}
        own.deployed.post("/mcps", name="up", config=config)
        own.deployed.post("/me/secrets", name="TOKEN", value=secrets.token_hex(20))
        own.deployed.post("/mcps/up/refresh")
        own.deployed.post("/caps", scope="workspace", monthly_usd=10_000)
        own.deployed.post("/caps", scope="project", name="default", monthly_usd=1_000)
        yield with_a_person_for_each_caller(own, sets_secrets=True)
