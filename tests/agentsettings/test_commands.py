import json

import httpx2

from tests.support.commands import agentsettings
from tests.support.deployment import deployment
from tests.support.server import free_port


def test_serve_then_bootstrap_then_import(tmp_path):
    with deployment(tmp_path, bootstrap=False) as server:
        announcement, invitation = server.log().splitlines()[:2]
        link = invitation.split()[-1]
        assert server.url in announcement
        assert "Create the first owner" in httpx2.get(link, timeout=60).text
        assert httpx2.get(f"{server.url}/static/css/app.css", timeout=60).status_code == 200

        assert server.bootstrap()["workspace"] == "acme"
        assert httpx2.get(link, timeout=60).status_code == 404

        (tmp_path / "agents").mkdir()
        (tmp_path / "agents/good.md").write_text("---\nname: good\n---\nHelp.")
        (tmp_path / "agents/bad.md").write_text("---\nname: bad\n")
        client = {"AGENTSETTINGS_URL": server.url, "AGENTSETTINGS_TOKEN": server.token}
        imported = agentsettings("import", "agents", "--json", cwd=tmp_path, **client)
        items = json.loads(imported.stdout)["items"]
        assert [(item["path"], item["status"]) for item in items] == [
            ("agents/bad.md", "failed"),
            ("agents/good.md", "created"),
        ]
        assert imported.returncode == 1


def test_import_says_when_the_server_is_unreachable(tmp_path):
    (tmp_path / "AGENTS.md").write_text("text")
    url = f"http://127.0.0.1:{free_port()}"
    result = agentsettings("import", tmp_path, AGENTSETTINGS_URL=url, AGENTSETTINGS_TOKEN="x")
    assert f"Cannot reach {url}" in result.stderr


def test_a_shared_database_needs_a_shared_key(tmp_path):
    result = agentsettings("serve", AGENTSETTINGS_HOME=tmp_path, DATABASE_URL="sqlite://:memory:")
    assert "set AGENTSETTINGS_SECRET_KEY" in result.stderr
