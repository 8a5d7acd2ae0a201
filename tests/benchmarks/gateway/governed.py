"""Our gateway in front of the echo server, as an operator would run it.

It is one worker of `agentsettings serve`. Each call is authenticated, judged under the starter
rules, charged to a budget and audited, with the commit synced to disk. The limits on reads a minute
and writes a day are raised, but still counted.

The echo server gives out session ids and is sent a credential. So the gateway keeps a session for
each run, and looks for that credential in each result. Callers speak MCP 2025-11-25. The 2026-07-28
revision is not measured.
"""

import json
import secrets
from contextlib import closing, contextmanager

from tests.benchmarks.caller import Connection, calling, json_headers
from tests.benchmarks.load import CALLERS, Tally, Target, echo
from tests.support.deployment import deployment

# Each call is still counted against these limits.
RAISED = {"AGENTSETTINGS_READS_PER_MINUTE": 10**9, "AGENTSETTINGS_WORKSPACE_OPS_PER_DAY": 10**9}
USAGE = {"turns": 12, "input_tokens": 90_000, "output_tokens": 4_000}


@contextmanager
def governed(directory):
    with deployment(directory, **RAISED) as deployed:
        yield Gateway(deployed)


class Gateway:
    def __init__(self, deployed):
        self.deployed, self.url, self.calls = deployed, f"{deployed.url}/mcp", Tally()

    def add_server(self, name, **config):
        """One over HTTP gets a credential, which the gateway must keep out of every result."""
        if "url" in config:
            config["headers"] = {"Authorization": f"Bearer {secrets.token_hex(20)}"}
        server = self.deployed.post("/mcps", name=name, config=config)
        assert server["tool_count"], server

    def add_profile(self, *servers, **fields):
        """Grants every tool of the servers. Returns the profile's slug."""
        fields["capability_allowlist"] = [f"{server}.*" for server in servers]
        return self.deployed.post("/profiles", name=secrets.token_hex(4), **fields)["slug"]

    def target(self, server, profiles=None):
        """The server's echo tool, with a run for each caller: one for each of `profiles`."""
        profiles = profiles or [self.add_profile(server)] * CALLERS
        runs = [self.deployed.post("/runs", project="default", profile=slug) for slug in profiles]
        tokens = [run["token"] for run in runs]
        return Target(self.url, tokens, self.deployed.pid, f"{server}__echo", calls=self.calls)

    async def run(self, profile, server, *, lists_tools):
        """A whole run: it is launched, connects, makes a call and finishes. Returns its tools."""
        run = await self._post("/runs", project="default", profile=profile)
        async with calling(self.url, run["token"]) as session:
            tools = await session.tools() if lists_tools else None
            await echo(session, f"{server}__echo", self.calls)
        await self._post(f"/runs/{run['id']}/finish", status="succeeded", **USAGE)
        return tools

    def audited(self):
        """How many allowed calls the audit log holds."""
        query = {"action": "tool.called", "outcome": "allowed", "limit": 1}
        return self.deployed.api.get("/audit", params=query).raise_for_status().json()["count"]

    async def _post(self, path, **body):
        with closing(Connection(self.url, json_headers(self.deployed.token))) as api:
            status, _, reply = await api.send("POST", f"/api/v1{path}", body)
        assert status < 300, reply[:500]
        return json.loads(reply)
