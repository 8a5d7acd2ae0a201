"""A new setting takes only its declaration and its migration."""

import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT, environment

NEIGHBOUR = "    ops_per_task = "
DECLARATIONS = """\
    max_branches = Section.LIMITS.runbook(
        models.IntegerField(**from_one_to(9), help_text="In one run."), null_means="No limit"
    )
    sign_off = Section.PROMPT.runbook(models.TextField(blank=True), harmless=True)
    labels = Section.ENGINE.runbook(
        SchemaField(schema=schemas.NAMES, default=list, blank=True), harmless=True
    )
"""


@pytest.mark.processes
def test_declaring_a_setting_is_enough(tmp_path):
    """Adds three to a copy of the package, and runs `with_new_settings.py` on that copy."""
    shutil.copytree(ROOT / "profiles", tmp_path / "profiles")
    table = tmp_path / "profiles/models/settings.py"
    table.write_text(table.read_text().replace(NEIGHBOUR, DECLARATIONS + NEIGHBOUR))

    for needed in ["pyproject.toml", "tests/conftest.py", "tests/profiles/with_new_settings.py"]:
        shutil.copy(ROOT / needed, tmp_path)
    # The tables are made from the models, since replaying every migration takes far longer.
    command = [sys.executable, "-m", "pytest", "--no-migrations", "with_new_settings.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    [migration] = tmp_path.glob("profiles/migrations/*_new_settings.py")
    assert migration.read_text().count("migrations.AddField(") == 3
