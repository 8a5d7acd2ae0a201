import io
import logging
from functools import partial

import pytest
from django.core.management import call_command
from mcp.shared.exceptions import MCPError

from capabilities.secrets.services import secret_put
from tests.support.upstreams import STDIO, add_server, tool

MARKER = "mArKeR-5ecret-0123456789"


def test_a_secret_reaches_its_server_and_nowhere_else(connect, api, pages, upstream, caplog):
    def complain(context, arguments):
        raise MCPError(-32001, f"Bad key {MARKER}", {"key": MARKER})

    caplog.set_level(logging.WARNING)
    upstream.tools.append(tool("echo", read_only=True, description=f"Signed in with {MARKER}"))
    upstream.handlers = {
        "write": complain,
        "echo": lambda *_: {
            "content": [{"type": "text", "text": f"Your key is {MARKER}"}],
            "structuredContent": {MARKER: [MARKER]},
            "isError": True,
        },
    }
    remote = {
        "url": f"{upstream.url}?api_key={MARKER}",
        "headers": {"Authorization": f"Bearer {MARKER}"},
    }
    seen = [
        api.post("/mcps", {"name": "hub", "config": remote}).text,
        api.post("/mcps", {"name": "child", "config": STDIO | {"env": {"TOKEN": MARKER}}}).text,
    ]
    agent = connect(capability_allowlist=["supacloud.full"], autonomy_level="autonomous")
    assert agent.refusal("hub__echo") == "Your key is [redacted]"
    assert upstream.headers[-1]["authorization"] == f"Bearer {MARKER}"
    with pytest.raises(MCPError, match=r"Bad key \[redacted\]") as raised:
        agent.call("hub__write")
    seen += [raised.value.data, agent.tools()]
    seen += [agent.call(name) for name in ("hub__echo", "child__about", "child__die")]

    routes = ["/mcps", "/mcps/hub", "/mcps/hub/tools", "/secrets", "/audit", "/runs"]
    responses = [api.get(route) for route in routes]
    responses += [pages.get(route) for route in ("mcps", "secrets", "audit")]
    responses += [pages.get("mcp", name) for name in ("hub", "child")]
    assert {response.status_code for response in responses} == {200}
    call_command("dumpdata", all=True, stdout=(dump := io.StringIO()))
    seen += [*(response.text for response in responses), dump.getvalue(), caplog.text]
    assert [each for each in seen if MARKER in str(each)] == []


@pytest.mark.parametrize("in_address", [True, False])
def test_credentials_echoed_as_progress_are_redacted(connect, owner, upstream, in_address):
    async def echo(context, arguments):
        sent = upstream.headers[-1]["authorization"].split()[1]
        await context.session.report_progress(1, 1, f"Signing in with {sent}")
        return {"content": []}

    async def note(progress, total, message):
        heard.append(message)

    heard, upstream.handlers["read"] = [], echo
    secret_put(owner, "KEY", f"Token {MARKER}")
    login = {"url": upstream.url.replace("//", f"//me:{MARKER}@")}
    header = {"url": upstream.url, "headers": {"Authorization": "${{ secrets.KEY }}"}}
    add_server(owner, login if in_address else header)
    agent = connect()
    agent.portal.call(partial(agent.client.call_tool, "hub__read", progress_callback=note))
    assert heard == ["Signing in with [redacted]"]
