import subprocess

import pytest

from tests.support.commands import agentsettings
from tests.support.deployment import deployment

pytestmark = pytest.mark.processes


def git(*arguments, cwd):
    who = ["-c", "user.name=ci", "-c", "user.email=ci@example.com"]
    return subprocess.check_output(["git", *who, *map(str, arguments)], cwd=cwd, text=True).strip()


def command(server, *arguments, exits=0):
    result = agentsettings(
        *arguments, AGENTSETTINGS_URL=server.url, AGENTSETTINGS_TOKEN=server.token
    )
    assert result.returncode == exits, result.stdout + result.stderr
    return result.stdout


def access_of(server):
    return {
        (profile["slug"], project): server.api.get(
            f"/profiles/{profile['slug']}/access", params={"project": project}
        )
        .raise_for_status()
        .json()
        for profile in server.everything("/profiles")
        for project in ("default", "payments")
    }


def fill(server, upstream):
    config = {"url": upstream.url, "headers": {"X-Key": "${{ secrets.HUB_KEY }}"}}
    server.post("/secrets", name="HUB_KEY", value="the first deployment's key")
    server.post("/mcps", name="hub", config=config, enabled=True)
    server.post("/mcps/hub/refresh")
    server.api.patch("/workspace", json={"autonomy_level": "autonomous"}).raise_for_status()
    server.post("/projects", name="payments", autonomy_level="supervised")
    server.post("/teams", name="Leads")
    server.post("/profiles", name="Builder", capability_allowlist=["hub.*", "memory.*"])
    server.post("/profiles/builder/promote")
    server.post("/profiles", name="Heir", instructions="Zwölf Boxkämpfer.\nTwo lines.")
    server.post("/profiles", name="Reviewer", capability_allowlist=["task.*"])
    server.post("/rules", name="ask", effect="ask", tools=["hub.*"], approver="team:Leads")
    own = {"profile": "heir", "project": "payments"}
    server.post("/rules", name="forget", effect="deny", tools=["memory.*"], **own)


def test_a_workspace_goes_through_git_into_an_empty_deployment(tmp_path, upstream):
    work, clone = tmp_path / "work", tmp_path / "clone"
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    with deployment(tmp_path / "old") as old, deployment(tmp_path / "new") as new:
        fill(old, upstream)
        command(old, "export", "--out", work / "config")
        (
            git("init", "-q", cwd=work),
            git("add", ".", cwd=work),
            git("commit", "-qm", "All", cwd=work),
        )
        git("clone", "-q", "--config", "core.autocrlf=true", work, clone, cwd=tmp_path)
        apply = ["apply", clone / "config", "--prune", "--allow-widening"]

        assert "the secret HUB_KEY" in command(new, *apply, exits=1)
        new.post("/secrets", name="HUB_KEY", value="the second deployment's key")
        assert "Widens access" in command(new, "plan", clone / "config")
        commit = git("rev-parse", "HEAD", cwd=clone)
        assert f"Applied commit {commit[:12]}: " in command(new, *apply)

        expected = access_of(old)
        assert access_of(new) == expected
        assert "hub." in str(expected["heir", "default"])
        assert expected["heir", "default"] != expected["heir", "payments"]
        assert "Nothing to change" in command(new, *apply)
        command(new, "export", "--out", work / "config")
        assert git("status", "--porcelain", cwd=work) == ""
