import json
import subprocess

import httpx2

from tests.support.cast import PASSWORD
from tests.support.commands import COMMAND, agentsettings, environment
from tests.support.server import eventually, free_port


def test_serve_then_bootstrap_then_import(tmp_path):
    home, port = {"AGENTSETTINGS_HOME": str(tmp_path / "home")}, free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*COMMAND, "serve", "--port", str(port)]
    with subprocess.Popen(
        command, env=environment(**home), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert url in server.stdout.readline()
            link = server.stdout.readline().split()[-1]
            eventually(lambda: is_up(url))
            assert "Create the first owner" in httpx2.get(link).text
            assert httpx2.get(f"{url}/static/css/app.css").status_code == 200

            bootstrap = ["bootstrap", "--email", "owner@example.com", "--workspace", "Acme"]
            reply = json.loads(
                agentsettings(*bootstrap, AGENTSETTINGS_PASSWORD=PASSWORD, **home).stdout
            )
            assert reply["workspace"] == "acme"
            assert httpx2.get(link).status_code == 404

            (tmp_path / "agents").mkdir()
            (tmp_path / "agents/good.md").write_text("---\nname: good\n---\nHelp.")
            (tmp_path / "agents/bad.md").write_text("---\nname: bad\n")
            client = {"AGENTSETTINGS_URL": url, "AGENTSETTINGS_TOKEN": reply["token"]}
            imported = agentsettings("import", "agents", "--json", cwd=tmp_path, **client)
            items = json.loads(imported.stdout)["items"]
            assert [(item["path"], item["status"]) for item in items] == [
                ("agents/bad.md", "failed"),
                ("agents/good.md", "created"),
            ]
            assert imported.returncode == 1
        finally:
            server.terminate()


def test_import_says_when_the_server_is_unreachable(tmp_path):
    (tmp_path / "a.md").write_text("text")
    url = f"http://127.0.0.1:{free_port()}"
    result = agentsettings("import", tmp_path, AGENTSETTINGS_URL=url, AGENTSETTINGS_TOKEN="x")
    assert f"Cannot reach {url}" in result.stderr


def test_a_shared_database_needs_a_shared_key(tmp_path):
    result = agentsettings("serve", AGENTSETTINGS_HOME=tmp_path, DATABASE_URL="sqlite://:memory:")
    assert "set AGENTSETTINGS_SECRET_KEY" in result.stderr


def is_up(url):
    try:
        return httpx2.get(f"{url}/healthz").is_success
    except httpx2.TransportError:
        return False
