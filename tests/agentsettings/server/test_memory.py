"""What a worker leaves unloaded. Each of these would take megabytes in every process."""

import re

from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL, deployment
from tests.support.mcp import post
from tests.support.visitor import visiting

HEAVY = {"mcp", "mcp_types", "tiktoken", "apprise", "PIL", "markdown_it", "jwt", "unittest"}
HEAVY |= {"qrcode", "fido2"}
HEAVY |= {"sqlglot", "tree_sitter", "json5", "oauthlib"}
HEAVY |= {"scim2_models", "lark"}


def test_calls_and_the_profile_editor_load_nothing_heavy(tmp_path, upstream):
    with deployment(tmp_path, PYTHONPROFILEIMPORTTIME=1) as deployed:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        token = deployed.launch(capability_allowlist=["hub.*"])
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hub__read"}}
        post(deployed.url, token, call)
        assert upstream.calls == [("read", {})]
        with visiting(deployed.url) as owner:
            owner.submit(owner.get("/accounts/login/"), "form", login=EMAIL, password=PASSWORD)
            for page in ("", "/prompt", "/access"):
                assert "Sign out" in owner.get(f"/w/acme/settings/profiles/1{page}").text
        imported = set(re.findall(r"^import time:.*\| +(\w+)$", deployed.log(), re.MULTILINE))
    assert "aiohttp" in imported
    assert not imported & HEAVY
