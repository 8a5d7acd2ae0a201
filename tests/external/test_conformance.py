"""The official conformance suite's server scenarios, through `/mcp` to a server of each era.

The suite's release has the scenarios of the handshake revisions, and its alpha those of 2026-07-28.
A warning counts as a failure. Each scenario that does not apply is named here, with the reason.
"""

import json
import re
import subprocess
from contextlib import nullcontext
from functools import partial

import aiohttp
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from tests.external.conformance_upstream import fixture
from tests.support.sdk_server import ERAS, HANDSHAKE, over_stdio
from tests.support.server import serving
from tests.support.tools import PATH, TOOLS

pytestmark = pytest.mark.external

SAMPLING = "The gateway refuses sampling, since it calls no model."
ROOTS = "The gateway refuses roots: they are paths on a machine that the server is not on."
NO_KEY = "It expects the server's own name for its question, and a handshake server gives none."
TASKS = "Tasks are an optional extension, which the gateway does not advertise."

NOT_FOR_HANDSHAKE_CLIENTS = {
    "tools-call-sampling": SAMPLING,
    "server-sse-polling": "Resuming a reply is optional. The gateway never closes one early.",
}
NOT_FOR_STATELESS_CLIENTS = {
    "input-required-result-basic-sampling": SAMPLING,
    "input-required-result-capability-check": SAMPLING,
    "input-required-result-multiple-input-requests": f"{SAMPLING} {ROOTS}",
    "input-required-result-basic-list-roots": ROOTS,
    "tasks-capability-negotiation": TASKS,
    "tasks-dispatch-and-envelope": TASKS,
    "tasks-lifecycle": TASKS,
    "tasks-mrtr-composition": TASKS,
    "tasks-mrtr-input": TASKS,
    "tasks-request-headers": TASKS,
    "tasks-request-state-removal": TASKS,
    "tasks-required-task-error": TASKS,
    "tasks-status-notifications": TASKS,
    "tasks-wire-fields": TASKS,
}
NOT_FROM_HANDSHAKE_SERVERS = {
    "input-required-result-basic-elicitation": NO_KEY,
    "input-required-result-ignore-extra-params": NO_KEY,
}
# It waits as little as half a second for a reply, which a busy machine can miss.
IMPATIENT = "server-stateless"
RESULT_FOLDER = re.compile(r"server-(?P<scenario>.+)-\d{4}-\d\d-\d\dT.+")


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


@pytest.fixture
def run_suite(deployed, era, tmp_path):
    """The handshake server is a stdio child, and the stateless one is remote."""
    server, child = fixture(era), over_stdio(fixture.__module__, era)
    names = {*server.tools, *server.prompts}
    with nullcontext(child) if era == HANDSHAKE else server.over_http() as config:
        deployed.post("/mcps", name="suite", config=config)
        token = deployed.launch(capability_allowlist=["suite.*"])
        with serving(adapter(f"{deployed.url}/mcp", token, names)) as url:
            yield partial(checks_by_scenario, f"{url}/mcp", tmp_path)
        deployed.api.delete("/mcps/suite").raise_for_status()


def test_the_scenarios_of_the_handshake_revisions(deployed, run_suite):
    scenarios = run_suite("@modelcontextprotocol/conformance", "--suite", "all")

    assert len(scenarios) == 32
    require_passes(scenarios, apart_from=NOT_FOR_HANDSHAKE_CLIENTS)
    require_the_servers_own_replies(deployed, scenarios)


def test_the_scenarios_of_the_stateless_revision(deployed, run_suite, era):
    scenarios = run_suite("conformance-alpha", "--requirements", "2026-07-28")
    for _ in range(2):
        if faults_in(scenarios[IMPATIENT]):
            # In a run's own session, a withdrawn tool is first confirmed by starting another child.
            deployed.api.patch("/mcps/suite", json={"sharing": "workspace"}).raise_for_status()
            scenarios |= run_suite("conformance-alpha", "--scenario", IMPATIENT)

    assert len(scenarios) == 50
    for_this_server = NOT_FROM_HANDSHAKE_SERVERS if era == HANDSHAKE else {}
    require_passes(scenarios, apart_from=NOT_FOR_STATELESS_CLIENTS | for_this_server)
    require_the_servers_own_replies(deployed, scenarios)


def require_passes(scenarios, apart_from):
    failed = {name: faults for name, checks in scenarios.items() if (faults := faults_in(checks))}
    unexpected = {name: faults for name, faults in failed.items() if name not in apart_from}
    assert not unexpected, json.dumps(unexpected, indent=2)
    assert failed.keys() == apart_from.keys(), "A scenario that passes needs no exception."


def require_the_servers_own_replies(deployed, scenarios):
    """The suite would take the gateway's refusal for the text, or the error, that it asks for."""
    assert "Some text" in json.dumps(scenarios["tools-call-simple-text"])
    assert "It failed" in json.dumps(scenarios["tools-call-error"])
    rows = [row for row in deployed.everything("/audit") if row["target"].startswith("suite.")]
    assert {"suite.test_simple_text", "suite.resources"} <= {row["target"] for row in rows}
    assert [row for row in rows if row["outcome"] == "denied"] == []


def faults_in(checks):
    """Warnings and skipped checks count, and so does checking nothing."""
    judged = [check for check in checks if check["status"] != "INFO"]
    faults = [check for check in judged if check["status"] != "SUCCESS"]
    described = [f"{check['id']}: {check.get('errorMessage', check['status'])}" for check in faults]
    return described if judged else ["Nothing was checked."]


def checks_by_scenario(url, home, package, *selection):
    # Both packages name their program `conformance`, so each is run by its path.
    program = TOOLS / "npm/node_modules" / package / "dist/index.js"
    output = home / f"results-{len(list(home.iterdir()))}"
    command = ["node", program, "server", "--url", url, *selection, "--output-dir", output]
    environment = {"PATH": PATH, "HOME": home}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert output.exists(), result.stdout + result.stderr
    return {
        RESULT_FOLDER.fullmatch(file.parent.name)["scenario"]: json.loads(file.read_text())
        for file in output.rglob("checks.json")
    }


def adapter(url, token, names):
    """Adds what the suite has no option for: the run's token, and the server's prefix on names."""
    any_name = "|".join(names)

    def prefixed(text):
        return re.sub(rf"\b({any_name})\b", r"suite__\1", text)

    async def forward(request):
        headers = {name: prefixed(value) for name, value in request.headers.items()}
        headers["authorization"] = f"Bearer {token}"
        headers.pop("content-length", None)
        body = prefixed((await request.body()).decode()).encode()
        http = aiohttp.ClientSession(read_bufsize=2**20)
        reply = await http.request(request.method, url, headers=headers, data=body or None)

        async def lines():
            try:
                async for line in reply.content:
                    yield line.replace(b'"suite__', b'"')
            finally:
                await http.close()

        framing = {"content-length", "transfer-encoding"}
        kept = {name: value for name, value in reply.headers.items() if name.lower() not in framing}
        return StreamingResponse(lines(), reply.status, kept)

    return Starlette(routes=[Route("/mcp", forward, methods=["GET", "POST", "DELETE"])])
