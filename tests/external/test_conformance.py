"""The official conformance suite against `/mcp`.

Its other scenarios need what the gateway does not offer: resources, prompts, completion, logging,
sampling and elicitation.
"""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from tests.support.mcp import connected
from tests.support.server import serving
from tests.support.tools import PATH, installed

pytestmark = pytest.mark.external

SCENARIOS = [
    "server-initialize",
    "ping",
    "dns-rebinding-protection",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "tools-call-with-progress",
]


@pytest.fixture(scope="module")
def endpoint(deployed):
    script = Path(__file__).with_name("conformance_upstream.py")
    config = {"command": sys.executable, "args": [str(script)]}
    deployed.post("/mcps", name="fixture", label="Fixture", config=config)
    token = deployed.launch(capability_allowlist=["fixture.*"], autonomy_level="autonomous")
    # The suite would take a refusal for the text or the error that it asks for.
    with connected(deployed.url, token) as agent:
        assert agent.call("fixture__test_simple_text").content[0].text == "Some text"
        assert agent.refusal("fixture__test_error_handling") == "It failed"
    with serving(adapter(f"{deployed.url}/mcp", token)) as url:
        yield f"{url}/mcp"


def adapter(url, token):
    """Adds what the suite has no option for: the run's token, and the server's name on a tool."""

    async def forward(request):
        headers = {**request.headers, "authorization": f"Bearer {token}"}
        headers.pop("content-length", None)
        if body := await request.body():
            message = json.loads(body)
            if message.get("method") == "tools/call":
                message["params"]["name"] = f"fixture__{message['params']['name']}"
            body = json.dumps(message)
        http = httpx2.AsyncClient(timeout=60, verify=False, trust_env=False)
        outgoing = http.build_request(request.method, url, headers=headers, content=body)
        reply = await http.send(outgoing, stream=True)

        async def chunks():
            try:
                async for chunk in reply.aiter_raw():
                    yield chunk
            finally:
                await http.aclose()

        return StreamingResponse(chunks(), reply.status_code, reply.headers)

    return Starlette(routes=[Route("/mcp", forward, methods=["GET", "POST", "DELETE"])])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(endpoint, scenario, tmp_path):
    command = [installed("conformance"), "server", "--url", endpoint, "--scenario", scenario]
    result = subprocess.run(
        [*command, "--output-dir", tmp_path],
        env={"PATH": PATH, "HOME": tmp_path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    [checks] = tmp_path.rglob("checks.json")
    assert {check["status"] for check in json.loads(checks.read_text())} == {"SUCCESS"}
