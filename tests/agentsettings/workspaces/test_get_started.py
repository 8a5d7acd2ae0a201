import io
import shlex
import subprocess
import sys
from datetime import timedelta
from zipfile import ZipFile

import pytest
import time_machine
from django.utils import timezone

from agentsettings.web import wheel
from profiles.services.lifecycle import profile_promote
from tests.support.commands import ROOT
from tests.support.pages import Pages, html, text


def commands(pages):
    return [shlex.split(pre.get_text()) for pre in html(pages.get("get_started")).select("pre")]


def test_the_commands_name_this_server(member, settings):
    settings.PUBLIC_URL = "https://agents.example.com"
    install, login, connect = commands(Pages(member))
    assert install[-1].startswith("https://agents.example.com/install/")
    assert login == ["agentsettings", "login", "https://agents.example.com"]
    assert connect == ["agentsettings", "connect"]


def test_it_says_when_an_agent_could_only_read(owner, member, profile):
    def is_told(actor):
        return "can only read" in text(Pages(actor).get("get_started"))

    Pages(owner).post("profile_activate", profile.pk)
    assert (is_told(owner), is_told(member)) == (False, True)
    profile_promote(owner, profile)
    assert not is_told(member)


def test_the_link_gives_every_file_of_the_product_for_a_week(pages, client):
    link = commands(pages)[0][-1]
    names = set(ZipFile(io.BytesIO(client.get(link).getvalue())).namelist())
    sources = {
        path.relative_to(ROOT).as_posix()
        for folder in [*wheel.PACKAGES, "templates", "static"]
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert {name for name in sources if not names & {name, f"agentsettings/{name}"}} == set()
    assert client.get(link.replace("/v1.", "/v2.")).status_code == 404
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        assert client.get(link).status_code == 404


@pytest.mark.package
def test_a_clean_machine_installs_from_the_link_and_plans_a_run(
    server, pages, api, tmp_path, settings
):
    settings.PUBLIC_URL = server
    install, run = commands(pages)[0], ["agentsettings", "run", "claude"]
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", install[-1]], check=True)
    variables = {
        "PATH": str(tmp_path / "bin"),
        "HOME": str(tmp_path),
        "AGENTSETTINGS_URL": server,
        "AGENTSETTINGS_TOKEN": api.token,
    }
    plan = subprocess.run(
        [*run, "--dry-run"], env=variables, cwd=tmp_path, capture_output=True, text=True
    )
    assert plan.returncode == 0, plan.stderr
    assert "- writing-tests: " in plan.stdout  # A skill that the server has.
