"""The Containerfile and compose.yaml still fit the product. No container engine is used."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from pathspec import GitIgnoreSpec

from agentsettings.server.shutdown import GRACE_SECONDS
from capabilities.mcps.presets import PRESETS
from tests.support.commands import ROOT
from tests.support.programs import Program
from tests.support.server import eventually, free_port

pytestmark = pytest.mark.package

CONTAINERFILE = (ROOT / "Containerfile").read_text().replace("\\\n", "")
STEPS = dict(re.findall(r"(?m)^([A-Z]+) (.*)", CONTAINERFILE))  # The last of each kind.
IMAGE_VARIABLES = dict(each.split("=") for each in STEPS["ENV"].split())
COMPOSE = (ROOT / "compose.yaml").read_text()
APP, DB = (yaml.safe_load(COMPOSE)["services"][name] for name in ("app", "db"))


def make_env(folder):
    subprocess.run(
        ["make", "--silent", "--file", ROOT / "Makefile", ".env"], cwd=folder, check=True
    )
    return dict(line.split("=") for line in (folder / ".env").read_text().split())


def filled_in(values, variables):
    """Compose's substitutions are the shell's."""
    command = ["sh", "-c", "\n".join(f'echo "{value}"' for value in values.values())]
    lines = subprocess.check_output(command, env=variables, text=True).splitlines()
    return dict(zip(values, lines, strict=True))


def test_the_build_is_given_the_whole_product_and_no_keys():
    ignored = GitIgnoreSpec.from_lines((ROOT / ".dockerignore").read_text().splitlines())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    needed += ["pyproject.toml", project["project"]["readme"], "requirements.lock"]
    assert set(ignored.match_files([*needed, ".env"])) == {".env"}

    launchers = {preset.config.get("command") for preset in PRESETS} - {None}
    packages = {"npx": " npm ", "uvx": " uv=="}
    assert all(packages[launcher] in CONTAINERFILE for launcher in launchers)


def test_every_variable_that_they_name_is_a_setting():
    settings = "".join(path.read_text() for path in ROOT.glob("agentsettings/settings/*.py"))
    settings += (ROOT / "agentsettings/common/home.py").read_text()
    named = set(re.findall(r"AGENTSETTINGS_\w+", CONTAINERFILE + COMPOSE))
    # This name is put together. The server below would not start if it were wrong.
    assert {name for name in named if name not in settings} == {"AGENTSETTINGS_SECRET_KEY"}


def test_the_defaults_are_safe_and_agree_with_each_other(tmp_path):
    generated = make_env(tmp_path)
    assert make_env(tmp_path) == generated
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert [len(value) for value in set(generated.values())] == [64] * 3
    assert re.findall(r"(?:KEY|PASSWORD)(?:\}|:?-)", COMPOSE) == []  # None has a default.

    url = urlsplit(filled_in(APP["environment"], generated)["DATABASE_URL"])
    assert filled_in(DB["environment"], generated) == {
        "POSTGRES_USER": url.username,
        "POSTGRES_PASSWORD": url.password,
        "POSTGRES_DB": url.path[1:],
    }
    assert (url.hostname, "ports" in DB) == ("db", False)
    assert APP["ports"] == [f"127.0.0.1:${{HOST_PORT:-8000}}:{STEPS['EXPOSE']}"]
    assert APP["volumes"] == [f"data:{IMAGE_VARIABLES['AGENTSETTINGS_HOME']}"]
    assert int(APP["stop_grace_period"].removesuffix("s")) > GRACE_SECONDS
    assert int(STEPS["USER"].partition(":")[0]) > 0
    assert IMAGE_VARIABLES["AGENTSETTINGS_REQUIRE_SANDBOX"] == "1"


def test_their_command_starts_a_server_that_passes_their_health_check_and_stops(tmp_path):
    port = free_port()

    def here(words):
        words = words.replace(STEPS["EXPOSE"], str(port)).replace("0.0.0.0", "127.0.0.1")
        return json.loads(words)

    variables = IMAGE_VARIABLES | filled_in(
        APP["environment"], make_env(tmp_path) | {"HOST_PORT": str(port)}
    )
    variables |= {
        "PATH": str(Path(os.environ["TEST_INSTALLS"], "wheel/bin")),
        "AGENTSETTINGS_HOME": str(tmp_path),
        "DATABASE_URL": f"sqlite:///{tmp_path}/database",
    }
    health_check = here(STEPS["HEALTHCHECK"].partition("CMD")[2])
    command = here(STEPS["ENTRYPOINT"]) + here(STEPS["CMD"])
    with Program(command, port, tmp_path / "serve.log", variables) as server:
        eventually(lambda: subprocess.run(health_check, check=False).returncode == 0)
        assert f"Create the first owner: http://localhost:{port}/setup/" in server.log()
    assert "Stopping." in server.log()
    assert subprocess.run(health_check, check=False).returncode != 0
