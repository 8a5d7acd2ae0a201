"""The real `connect`, `disconnect` and `doctor`, in a throw-away home, against a real server."""

import json
import shutil
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from governor.runner.everyday.home import Connection
from governor.runs.models import Machine, Run
from profiles.services.lifecycle import profile_promote
from tests.support.api import Api
from tests.support.laptops import Laptop
from tests.support.server import eventually, lasting_port, serving

pytestmark = pytest.mark.processes

PASTED = "pasted" + "-token"
THEIRS = {
    ".claude/settings.json": '\ufeff{\r\n\t// Mine.\r\n\t"hooks": {"Stop": [{"hooks": []}]},\r\n}',
    ".claude.json": json.dumps({"mcpServers": {"agentsettings": {"headers": {"A": PASTED}}}}),
    ".codex/config.toml": f'# Mine.\n[mcp_servers.agentsettings]\nbearer_token = "{PASTED}"',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def said(result, code=0):
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


def make_a_call(laptop):
    payload = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(laptop.checkout)}
    said(laptop.hook("claude", payload | {"tool_name": "Bash", "tool_input": {"command": "ls"}}))


def connected():
    return list(Machine.objects.filter(ended_at=None).values_list("user__email", flat=True))


def test_a_connected_machine_rates_the_session_that_it_has_just_had(
    server, api, owner, profile, tmp_path
):
    profile_promote(owner, profile)
    with Laptop(tmp_path, server, api.token) as laptop:
        laptop.connect("claude")
        make_a_call(laptop)
        eventually(Run.objects.exists)
        assert "as good: claude" in said(laptop.agentsettings("rate", "good"))
    assert Run.objects.get().observation.success


def test_from_a_dry_run_to_disconnecting(server, api, owner, tmp_path):
    with Laptop(tmp_path, server, api.token) as laptop:
        write(laptop.home, THEIRS)
        before = laptop.files()

        plan = said(laptop.agentsettings("connect", "--dry-run"))
        assert "- mcpServers.agentsettings (yours" in plan
        assert "+ hooks.PreToolUse" in plan
        assert PASTED not in plan
        assert (laptop.files(), laptop.folder.exists(), connected()) == (before, False, [])

        laptop.connect()
        connection, after = Connection.load(laptop.folder), laptop.files()
        assert (connection.clients, connected()) == (["claude", "codex"], [owner.user.email])
        for secret in (PASTED, api.token, connection.credential):
            assert secret not in repr(after)
        laptop.connect()
        assert (Connection.load(laptop.folder), laptop.files()) == (connection, after)

        report = said(laptop.agentsettings("doctor"))
        assert "gets the project default" in report
        assert "No OS sandbox" in report
        assert not Run.objects.exists()

        said(laptop.agentsettings("disconnect", "codex"))
        assert Connection.load(laptop.folder).clients == ["claude"]
        make_a_call(laptop)
        said(laptop.agentsettings("disconnect"))
        assert (laptop.files(), laptop.folder.exists(), connected()) == (before, False, [])
        assert Run.objects.count() == 1


def test_doctor_names_each_problem_and_connect_mends_its_own(server, api, tmp_path):
    with Laptop(tmp_path, server, None) as laptop:
        login = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        said(laptop.agentsettings("connect", "claude", "codex", **login))
        config = laptop.home / ".codex/config.toml"
        theirs = '\n[[hooks.PreToolUse]]\nhooks = [{type = "command", command = "true"}]\n'
        config.write_text(config.read_text().replace("sha256:", "sha1:", 1) + theirs)
        write(laptop.home, {".claude.json": "{}"})
        write(laptop.checkout, {".claude/settings.json": '{"disableAllHooks": true}'})
        (laptop.folder / "agentsettings-hook.py").unlink()
        api.delete(f"/machines/{Machine.objects.get().pk}")

        report = said(laptop.agentsettings("doctor"), code=1)

        for problem in ["revoked", "mcpServers.agentsettings", "every hook off", "does not trust"]:
            assert problem in report
        assert "The hook does not answer" in report
        shutil.rmtree(laptop.checkout / ".claude")
        said(laptop.agentsettings("connect", **login))
        said(laptop.agentsettings("doctor"))
        hooks = tomllib.loads(config.read_text())["hooks"]
        assert hooks["PreToolUse"][0]["hooks"][0]["command"] == "true"
        assert f"{config}:pre_tool_use:1:0" in hooks["state"]


def test_events_outlast_a_disconnect_with_the_server_away(transactional_db, api, tmp_path):
    port = lasting_port()
    with Laptop(tmp_path, f"http://127.0.0.1:{port}", api.token) as laptop:
        with serving(port=port):
            laptop.connect("claude")
        make_a_call(laptop)
        assert "can go on for 24.0 hours" in said(laptop.agentsettings("doctor"), code=1)

        assert "could not be delivered" in said(laptop.agentsettings("disconnect"), code=1)
        assert laptop.files() == {}

        with serving(port=port):
            said(laptop.agentsettings("disconnect"))
        assert (Run.objects.count(), connected(), laptop.folder.exists()) == (1, [], False)


def test_events_are_not_left_for_another_server_but_can_be_given_up(
    transactional_db, api, tmp_path
):
    with Laptop(tmp_path, "", None) as laptop, serving() as second:
        with serving() as first:
            laptop.log_in(first, api.token)
            laptop.connect("claude")
        make_a_call(laptop)
        laptop.log_in(second, api.token)

        assert f"delivered to {first}" in said(laptop.agentsettings("connect"), code=1)
        assert Connection.load(laptop.folder).url == first

        assert "Discarded 2 audit" in said(laptop.agentsettings("disconnect", "--discard-events"))
        assert (laptop.files(), laptop.folder.exists(), Run.objects.count()) == ({}, False, 0)


def test_another_person_takes_over_the_machine(server, api, owner, member, tmp_path):
    with Laptop(tmp_path, server, api.token) as laptop:
        laptop.connect("claude")
        make_a_call(laptop)

        laptop.log_in(server, Api(member, scope="run").token)
        laptop.connect("--only-projects")

        assert connected() == [member.user.email]
        assert Run.objects.get().person == owner.user
        assert "nothing is enforced in it" in said(laptop.agentsettings("doctor"))

        # With our folder gone the hook refuses everything, so there must be a way out.
        laptop.__exit__()
        shutil.rmtree(laptop.folder)
        said(laptop.agentsettings("disconnect"))
        assert str(laptop.folder) not in repr(laptop.files())


def test_a_broken_file_is_refused_before_the_server_hears_anything(server, api, tmp_path):
    with Laptop(tmp_path, server, api.token) as laptop:
        write(laptop.home, THEIRS | {".codex/config.toml": "model ="})
        before = laptop.files()

        assert "config.toml: it is not valid TOML" in said(laptop.agentsettings("connect"), code=1)
        assert (laptop.files(), laptop.folder.exists(), connected()) == (before, False, [])


def test_two_connects_at_once_are_both_undone(server, api, owner, tmp_path):
    with Laptop(tmp_path, server, api.token) as laptop, ThreadPoolExecutor() as pool:
        write(laptop.home, THEIRS)
        before = laptop.files()
        list(
            pool.map(lambda name: said(laptop.agentsettings("connect", name)), ["claude", "codex"])
        )
        assert Connection.load(laptop.folder).clients == ["claude", "codex"]
        assert connected() == [owner.user.email]
        said(laptop.agentsettings("disconnect"))
        assert (laptop.files(), laptop.folder.exists(), connected()) == (before, False, [])
