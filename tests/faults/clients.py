"""What people and agents do to a node, over HTTP, and what they can read back."""

import re
from contextlib import contextmanager

import httpx2

from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL
from tests.support.pages import filled_in, html
from tests.support.server import eventually

# Only stops a broken test from hanging.
PATIENCE = 180
WRITES = {"capability_allowlist": ["hub.*"], "ops_per_task": 500, "ops_per_hour": 1000}
ASKS = WRITES | {"interactive_approvals": True}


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


def every(node, path, **query):
    items, query["limit"] = [], 1000
    while True:
        page = node.api.get(path, params=query).raise_for_status().json()
        items += page["items"]
        if len(page["items"]) < query["limit"] or not page.get("older", True):
            return items
        query |= {"before": page["older"]} if "older" in page else {"offset": len(items)}


def pending(node):
    """The one decision that is waiting, once there is one."""
    [decision] = eventually(lambda: every(node, "/decisions", status="pending"), PATIENCE)
    return decision["id"]


def made(upstream):
    """The `key` of each call that reached the upstream."""
    return [arguments["key"] for _, arguments in upstream.calls]


def audited(node):
    """The `key` of each call that the audit log says was let through."""
    events = every(node, "/audit", action="tool.called")
    let_through = [each for each in events if each["outcome"] in {"allowed", "unattended"}]
    return [each["detail"]["arguments"]["key"] for each in let_through]


@contextmanager
def signed_in(node):
    options = {"timeout": PATIENCE, "verify": False, "trust_env": False}
    with httpx2.Client(base_url=node.url, **options) as browser:
        assert submit(browser, "/accounts/login/", login=EMAIL, password=PASSWORD).is_redirect
        yield browser


def submit(browser, path, **typed):
    form = html(browser.get(path)).select_one(f"form:has([name={next(iter(typed))}])")
    return browser.post(path, data=filled_in(form) | typed)


def runner_token(node):
    with signed_in(node) as browser:
        page = submit(browser, "/w/acme/settings/runners/tokens/new", name="Box")
    return re.search(r"as_runner_[\w-]+", page.text)[0]
