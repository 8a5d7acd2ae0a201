"""What personal credentials and caps add to a call."""

import secrets
import subprocess
import sys
from dataclasses import replace
from functools import partial
from statistics import median

import pytest

from tests.benchmarks.gateway.governed import governed
from tests.benchmarks.load import CALLERS, in_turns, measure, ratio
from tests.support.commands import ROOT

pytestmark = pytest.mark.benchmark

MOST_ADDED = 1.15
ROUNDS, SECONDS = 9, 0.6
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


def test_personal_credentials_and_caps_add_little(gateway, upstream, tmp_path_factory, report):
    """In a deployment of its own, since a workspace's cap binds all of its runs."""
    with governed(tmp_path_factory.mktemp("personal")) as own:
        config = {"url": upstream.url, "headers": {"Authorization": "Bearer ${{ personal.TOKEN }}"}}
        own.deployed.post("/mcps", name="up", config=config)
        own.deployed.post("/me/secrets", name="TOKEN", value=secrets.token_hex(20))
        own.deployed.post("/mcps/up/refresh")
        own.deployed.post("/caps", scope="workspace", monthly_usd=10_000)
        targets = {
            "shared": with_a_person_for_each_caller(gateway, sets_secrets=False),
            "personal": with_a_person_for_each_caller(own, sets_secrets=True),
        }
        trials = {name: partial(measure, each, CALLERS, SECONDS) for name, each in targets.items()}
        cpu = {
            name: [sample.cpu_ms_per_call for sample in samples]
            for name, samples in in_turns(ROUNDS, trials).items()
        }
    added = ratio(cpu["personal"], cpu["shared"])
    row = {
        "People": CALLERS,
        "One credential and no cap, CPU ms/call": f"{median(cpu['shared']):.2f}",
        "Their own, and a cap": f"{median(cpu['personal']):.2f}",
        "Ratio": f"{added:.2f}×",
    }
    report("Personal credentials and caps", [row])
    assert added <= MOST_ADDED
