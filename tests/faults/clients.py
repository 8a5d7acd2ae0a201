"""What people and agents do to a node, over HTTP, and what they can read back."""

import re
from contextlib import contextmanager

from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL
from tests.support.server import eventually
from tests.support.visitor import visiting

# Only stops a broken test from hanging.
PATIENCE = 180
WRITES = {"capability_allowlist": ["hub.*"], "ops_per_task": 500, "ops_per_hour": 1000}
ASKS = WRITES | {"autonomy_level": "supervised", "interactive_approvals": True}


def call(node, token, name, **arguments):
    """The text of the result, or of the refusal."""
    parameters = {"name": name, "arguments": arguments}
    reply = node.api.post(
        f"{node.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters},
        headers={"Authorization": f"Bearer {token}", "Accept": "application/json"},
        timeout=PATIENCE,
    )
    if reply.status_code == 503:
        return f"503: {reply.json()['error']['message']}"
    assert "result" in reply.json(), f"{reply.text}\n{node.log()}"
    return reply.json()["result"]["content"][0]["text"]


def pending(node):
    """The one decision that is waiting, once there is one."""
    [decision] = eventually(lambda: node.everything("/decisions", status="pending"), PATIENCE)
    return decision["id"]


def made(upstream):
    """The `key` of each call that reached the upstream."""
    return [arguments["key"] for _, arguments in upstream.calls]


def audited(node):
    """The `key` of each call that the audit log says was let through."""
    events = node.everything("/audit", action="tool.called")
    let_through = [each for each in events if each["outcome"] == "allowed"]
    return [each["detail"]["arguments"]["key"] for each in let_through]


@contextmanager
def signed_in(node):
    with visiting(node.url) as owner:
        form = owner.get("/accounts/login/")
        owner.submit(form, "form:has([name=login])", login=EMAIL, password=PASSWORD)
        yield owner


def runner_token(node):
    with signed_in(node) as owner:
        form = owner.get("/w/acme/settings/runners/tokens/new")
        page = owner.submit(form, "form:has([name=name])", name="Box")
    return re.search(r"as_runner_[\w-]+", page.text)[0]
