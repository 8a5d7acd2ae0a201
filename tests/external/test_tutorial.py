"""The tutorial's own commands, with the real Claude Code and a mock model."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import agent_environment
from tests.support.cast import PASSWORD
from tests.support.commands import ROOT
from tests.support.laptops import Laptop
from tests.support.models import call, say
from tests.support.pages import html, text
from tests.support.programs import Program
from tests.support.server import eventually, free_port
from tests.support.visitor import visiting

pytestmark = pytest.mark.external

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def test_it_leads_to_a_refused_secret(tmp_path, model):
    port, link = free_port(), tmp_path / "opened-link"
    first, *rest = re.findall(r"```sh\n(.*?)```", TUTORIAL.replace(":8000", f":{port}"), re.DOTALL)
    model.script = [call("Bash", command="ls -a"), call("Bash", command="cat .env"), say("Done.")]

    variables = agent_environment(tmp_path / "home", model.url) | {"TMPDIR": str(tmp_path)}
    variables["PATH"] = f"{tmp_path / 'bin'}:{variables['PATH']}"
    laptop = Laptop(tmp_path, url=None, token=None, **variables)
    (browser := tmp_path / "bin/xdg-open").write_text(f'#!/bin/sh\necho "$1" > {link}\n')
    browser.chmod(0o755)

    serve = ["bash", "-ec", f"cd '{ROOT}' && exec {first}"]
    with_port = laptop.environment | {"ARGS": f"--port {port}"}
    with (
        laptop,
        Program(serve, port, tmp_path / "serve.log", with_port) as server,
        visiting(server.url) as owner,
        ThreadPoolExecutor() as pool,
    ):
        eventually(lambda: "/setup/" in server.log() and server.is_ready())
        set_up = owner.get(re.search(r"http\S+/setup/\S+", server.log())[0])
        typed = {"email": "owner@example.com", "password": PASSWORD, "workspace_name": "Acme"}
        owner.submit(set_up, "main form", coder_as_default="on", **typed)

        second_terminal = pool.submit(laptop.run, "bash", "-ec", "".join(rest), cwd=ROOT)
        confirm = owner.get(eventually(lambda: link.exists() and link.read_text().strip()))
        owner.submit(confirm, "main form")
        result = second_terminal.result()
        assert result.returncode == 0, result.stdout + result.stderr

        listed, refused = model.requests[-1].results
        assert ".env" in listed
        assert "dotenv-files" in refused
        assert "GREETING" not in refused
        assert not (laptop.home / ".claude/settings.json").exists()

        runs = owner.get("/w/acme/runs")
        session = text(owner.get(html(runs).select_one("tbody a[href*='/runs/']")["href"]), "main")
        shown = ["ls -a", "cat .env", "dotenv-files", "Input tokens3,000", "Cost$"]
        assert [each for each in shown if each not in session] == []
        assert "and then cat" not in session

        pages = [set_up, confirm, runs, owner.get("/w/acme/settings/agents/rules")]
        seen = " ".join(text(page, "body") for page in pages)
        labels = [" ".join(bold.split()) for bold in re.findall(r"\*\*([^*]+)\*\*", TUTORIAL)]
        assert [label for label in labels if label not in seen] == []
