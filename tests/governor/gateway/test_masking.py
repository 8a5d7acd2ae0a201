"""A credential in a call reaches its tool, and is stored nowhere. One in a result is masked."""

import io
import logging
import sys

import pytest
from django.core.management import call_command
from mcp.shared.exceptions import MCPError

from capabilities.scripts.services import script_create
from capabilities.secrets.services import secret_put
from governor.protocol.outcomes import Line
from governor.runs.reports import run_heartbeat
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.sdk_server import HANDSHAKE, SdkServer, log, text
from tests.support.upstreams import add_server

STORED, TYPED, SHAPED = "blue-moon-rising", "hunter2!x", "ghp_" + "madeUp0" * 5
COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"


def everything_stored():
    call_command("dumpdata", all=True, stdout=(dump := io.StringIO()))
    return dump.getvalue()


def test_in_arguments_and_errors(server, owner, hub, upstream, pages, api):
    def complain(context, arguments):
        received.append(arguments)
        return {"content": [{"type": "text", "text": f"Cannot use {arguments}"}], "isError": True}

    received, upstream.handlers["read"] = [], complain
    secret_put(owner, "WAREHOUSE", STORED)
    token = launch(owner, make_profile(owner, capability_allowlist=["hub.*"])).token
    short = {"note": f"{COMMIT} {STORED} {SHAPED} {token}", "password": TYPED}
    long = short | {"padding": f"{'x ' * 1900}{SHAPED} " * 3}
    with connected(server, token) as agent:
        for arguments in (short, long):
            agent.refusal("hub__read", **arguments)

    assert received == [short, long]
    export = pages.get("audit_export").getvalue().decode()
    for shown in (pages.get("audit").text, api.get("/audit").text, export, everything_stored()):
        assert COMMIT in shown
        assert [each for each in (STORED, TYPED, "ghp_", token) if each in shown] == []


def test_in_a_runs_output(owner):
    secret_put(owner, "WAREHOUSE", STORED)
    run = launch(owner).run
    run_heartbeat(run, 0, [Line("tool", f"Bash: show {COMMIT} {STORED} --token {TYPED}")], None)
    assert run.output.get().text == f"Bash: show {COMMIT} [redacted] --token [redacted]"


def test_in_what_a_run_says(server, owner, api):
    secret_put(owner, "WAREHOUSE", STORED)
    said, launched = f"{SHAPED} {STORED} {COMMIT}", launch(owner)
    with connected(server, launched.token) as agent:
        agent.result("run.report", summary=said)
        agent.result("memory.propose", content=said)
    api.post(f"/runs/{launched.run.pk}/finish", {"status": "succeeded", "answer": said})

    stored = everything_stored()
    assert stored.count(f"[redacted] [redacted] {COMMIT}") >= 3
    assert [each for each in (STORED, "ghp_") if each in stored] == []


def test_an_ordinary_word_is_masked_only_if_its_secret_is_named_as_a_credential(owner):
    secret_put(owner, "HUB_X_ENVIRONMENT", "production")
    secret_put(owner, "DB_PASSWORD", "swordfish")
    script_create(owner, name="reset", body="reset production with swordfish")
    detail = owner.workspace.audit_events.first().detail
    assert detail["after"]["body"] == "reset production with [redacted]"


def test_in_the_record_of_a_change(owner):
    script_create(owner, name="push", body=f"GITHUB_TOKEN={SHAPED} push {COMMIT}")
    detail = owner.workspace.audit_events.first().detail
    assert detail["after"]["body"] == f"GITHUB_TOKEN=[redacted] push {COMMIT}"


def test_in_all_that_a_server_sends_back(server, owner, api):
    said, heard = f"{SHAPED} {STORED} {COMMIT}", []

    async def tell(context):
        await context.session.report_progress(1, 2, said)
        await log(context, "error", said)
        embedded = {"type": "resource", "resource": {"uri": "notes://a", "text": said}}
        content = [text(said + " padding" * 10_000), embedded]
        return {"content": content, "structuredContent": {"rows": [said]}}

    def fail(context):
        raise MCPError(-32000, said, {"detail": said})

    def brief(context):
        return [text(said)]

    async def note(*news):
        heard.append(news)

    def everything(agent):
        heard.clear()
        heard.append(agent.call_tool("peer__tell", {}, progress_callback=note))
        with pytest.raises(MCPError) as failure:
            agent.call("peer__fail")
        return [failure.value.error, agent.get_prompt("peer__brief"), agent.read("notes://a")]

    peer = SdkServer(HANDSHAKE)
    peer.tool(tell)
    peer.tool(fail)
    peer.prompt(brief)
    peer.resource("notes://a", lambda: {"text": said})
    secret_put(owner, "WAREHOUSE", STORED)
    with peer.over_http() as config:
        add_server(owner, config, "peer")
        token = launch(owner, make_profile(owner, capability_allowlist=["peer.*"])).token
        with connected(server, token, "legacy", logging_callback=note) as agent:
            assert str(everything(agent) + heard).count(f"[redacted] [redacted] {COMMIT}") == 9
            api.patch("/mcps/peer", {"mask_results": False})
            assert str(everything(agent) + heard).count(f"{SHAPED} [redacted] {COMMIT}") == 9
    assert "ghp_" not in everything_stored()
    change = owner.workspace.audit_events.get(action="mcp.updated").detail
    assert change["after"] == {"mask_results": False}


def test_in_a_scripts_output(connect, owner):
    secret_put(owner, "WAREHOUSE", STORED)
    script_create(owner, name="show", body="cat")
    script_create(owner, name="fail", body="cat; exit 1")
    agent = connect(capability_allowlist=["script.*"], autonomy_level="autonomous")
    for name in ("show", "fail"):
        result = agent.call("script__run", name=name, arguments={"a": f"{SHAPED} {STORED}"})
        assert "[redacted] [redacted]" in result.content[0].text
        assert "ghp_" not in str(result)


def test_in_the_servers_log():
    handler = next(each for each in logging.root.handlers if each.name == "console")
    try:
        raise ValueError(f"cannot reach postgres://app:{TYPED}@db")
    except ValueError:
        record = logging.LogRecord("any", logging.ERROR, "", 0, "Got %s", (SHAPED,), sys.exc_info())
    line = handler.format(record)
    assert ("Got [redacted]" in line, "app:[redacted]@db" in line) == (True, True)
