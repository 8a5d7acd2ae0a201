"""Adding an agent CLI as a contributor would, in a copy of the code: an entry and an adapter."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]

ENTRY = """
    PARROT = "parrot", Traits(
        label="Parrot",
        provider="openai",
        models={"parrot-1": "Parrot 1"},
        nearest_effort={"max": "high"},
    )
"""
ADAPTER = """
from governor.protocol.limits import effort_of
from governor.protocol.outcomes import Outcome
from governor.runner.agents.base import Adapter, Invocation


class Parrot(Adapter):
    program = package = "parrot"

    def prepare(self):
        return Invocation([self.job.plan["model"], effort_of(self.job.plan)])

    def read(self, event):
        self.answer = event["said"]
        return []

    def outcome(self, exit_code, stderr):
        return Outcome("succeeded", answer=self.answer)
"""
PROGRAM = """#!/bin/sh
echo '{"said": "'"$*"'"}'
"""
USE = """
import json, os, sys
from pathlib import Path

import django
from django.core.management import call_command
from django.test import override_settings

django.setup()
call_command("makemigrations", "--check", "--dry-run", stdout=sys.stderr)
unmigrated = dict.fromkeys(django.apps.apps.app_configs)
with override_settings(MIGRATION_MODULES=unmigrated):  # The same tables, far sooner.
    call_command("migrate", "--run-syncdb", verbosity=0)
call_command("createcachetable")

from agentsettings.workspaces.services.workspaces import workspace_create
from governor.runner.agents.base import Job
from governor.runner.attempts import attempt_until_done
from governor.runner.link import Link
from governor.runs.models import Source
from governor.triggers.terminal import line_execute
from tests.support.cast import make_profile, make_user

owner = workspace_create(make_user("owner"), name="Acme")
make_profile(owner, "Polly", default_agent="parrot", model_policy="fixed", fixed_model="parrot-1")
line = "run default parrot --profile polly --effort max -p Hello"
plan = line_execute(owner, line, Source.API).run.plan

link = Link(None, {"id": 1, "token": "secret", "interactive": False}, print)
link.flush = lambda: {"connected": True}
job = Job(plan, "Hello", False, Path.cwd(), Path.cwd(), {}, {"PATH": os.getcwd()})
print(json.dumps([plan["warnings"], attempt_until_done(job, link).answer]))
"""


def test_a_new_agent_takes_an_entry_and_an_adapter_and_no_migration(tmp_path):
    for package in ("capabilities", "governor"):
        shutil.copytree(ROOT / package, tmp_path / package)
    table, heading = tmp_path / "capabilities/agents.py", "class Agent(StrEnum):"
    table.write_text(table.read_text("utf-8").replace(heading, heading + ENTRY), "utf-8")
    (tmp_path / "governor/runner/agents/parrot.py").write_text(ADAPTER)
    (tmp_path / "parrot").write_text(PROGRAM)
    (tmp_path / "parrot").chmod(0o700)
    own = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "TEST_DATABASE_URL": ""}

    used = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=os.environ | own | {"DJANGO_SETTINGS_MODULE": "tests.settings"},
        capture_output=True,
        text=True,
    )

    assert used.returncode == 0, used.stderr
    warnings, command_line = json.loads(used.stdout)
    assert warnings == ["This CLI has no max effort, so it uses high."]
    assert command_line == "parrot-1 high"
