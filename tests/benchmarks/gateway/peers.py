"""Other MCP gateways in front of the same upstream, each set up to be as fast as it can.

ContextForge checks a JWT and roles. It keeps upstream sessions and caches in memory, and has no
rate limit, metrics or audit trail. LiteLLM checks its master key and a list of allowed tools, and
has no database. FastMCP checks nothing.

`make bench-peers` installs them, in about 900 MB. They run on Python 3.12, which uv downloads
unless it finds one or `UV_PYTHON` names one.
"""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.benchmarks.load import Target
from tests.support.programs import Program
from tests.support.server import free_port
from tests.support.tools import TOOLS

CONTEXTFORGE_SECRETS = [
    "JWT_SECRET_KEY",
    "AUTH_ENCRYPTION_SECRET",
    "PLATFORM_ADMIN_PASSWORD",
    "DEFAULT_USER_PASSWORD",
    "BASIC_AUTH_PASSWORD",
]
CONTEXTFORGE = {
    "DATABASE_URL": "sqlite:///./mcp.db",
    "AUTH_REQUIRED": "true",
    "SSRF_ALLOW_LOCALHOST": "true",
    "RATE_LIMITING_ENABLED": "false",
    "MCPGATEWAY_CATALOG_ENABLED": "false",
    "MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK": "false",
    "OTEL_ENABLE_OBSERVABILITY": "false",
    # The tuning: keep upstream sessions, and write nothing per call.
    "USE_STATEFUL_SESSIONS": "true",
    "CACHE_TYPE": "memory",
    "TOKEN_USAGE_LOGGING_ENABLED": "false",
    "DB_METRICS_RECORDING_ENABLED": "false",
}
LITELLM = {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_LOG": "ERROR",
    "LITELLM_MODE": "PRODUCTION",
    # Otherwise it downloads each of these as it starts.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}
FASTMCP = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}


@contextmanager
def contextforge(directory, upstream):
    executable, port = _installed("contextforge/bin/mcpgateway"), free_port()
    keys = {name: f"{secrets.token_urlsafe(40)}aZ9!" for name in CONTEXTFORGE_SECRETS}
    variables = _environment(directory) | CONTEXTFORGE | keys
    mint = [executable.with_name("python"), "-m", "mcpgateway.utils.create_jwt_token", "--admin"]
    mint += ["--username", "admin@example.com", "--exp", "120"]
    minted = subprocess.run(mint, env=variables, cwd=directory, capture_output=True, check=True)
    token = minted.stdout.split()[-1].decode()

    command = [executable, "--host", "127.0.0.1", "--port", port]
    command += ["--no-access-log", "--log-level", "warning"]
    headers = {"Authorization": f"Bearer {token}"}
    with (
        Program(command, port, directory / "contextforge.log", variables) as program,
        httpx2.Client(base_url=program.url, headers=headers, timeout=60, trust_env=False) as api,
    ):
        gateway = {"name": "up", "url": upstream, "transport": "STREAMABLEHTTP"}
        api.post("/gateways", json=gateway).raise_for_status()
        tools = [tool["id"] for tool in api.get("/tools").raise_for_status().json()]
        profile = {"server": {"name": "profile", "associated_tools": tools}}
        server = api.post("/servers", json=profile).raise_for_status().json()
        yield Target(f"{program.url}/servers/{server['id']}/mcp", [token], program.pid)


@contextmanager
def litellm(directory, upstream):
    config, port, key = directory / "litellm.yaml", free_port(), f"sk-{secrets.token_hex()}"
    server = {"url": upstream, "transport": "http", "allowed_tools": ["echo"]}
    config.write_text(json.dumps({"model_list": [], "mcp_servers": {"up": server}}))
    variables = _environment(directory) | LITELLM | {"LITELLM_MASTER_KEY": key}
    command = [_installed("litellm/bin/litellm"), "--config", config, "--num_workers", 1]
    command += ["--host", "127.0.0.1", "--port", port]
    with Program(command, port, directory / "litellm.log", variables) as program:
        yield Target(f"{program.url}/mcp/", [key], program.pid)


@contextmanager
def fastmcp(directory, upstream):
    python, port = _installed("fastmcp/bin/python"), free_port()
    command = [python, Path(__file__).with_name("fastmcp_proxy.py"), upstream, port]
    variables = _environment(directory) | FASTMCP
    with Program(command, port, directory / "fastmcp.log", variables) as program:
        yield Target(f"{program.url}/mcp", ["none"], program.pid)


PEERS = {"ContextForge": contextforge, "LiteLLM": litellm, "FastMCP": fastmcp}


def _installed(path):
    assert (TOOLS / path).exists(), f"{path} is not in {TOOLS}. Run `make bench-peers`."
    return TOOLS / path


def _environment(directory):
    return {"PATH": os.environ["PATH"], "HOME": str(directory)}
