"""What to paste into each MCP client so that it reaches the gateway.

Each holds a token, so it goes in the user's own settings and never in a checkout's.
"""

import json
import shlex
from dataclasses import dataclass

SERVER = "agentsettings"


@dataclass(frozen=True)
class Snippet:
    client: str
    file: str
    text: str
    hint: str = ""


def client_snippets(url: str, token: str) -> list[Snippet]:
    authorization = f"Bearer {token}"
    plain = {"url": url, "headers": {"Authorization": authorization}}
    typed = {"type": "http", **plain}

    def config(root: str, server: object) -> str:
        return json.dumps({root: {SERVER: server}}, indent=2)

    codex = (
        f"[mcp_servers.{SERVER}]\nurl = {json.dumps(url)}\n"
        f"http_headers = {{ Authorization = {json.dumps(authorization)} }}"
    )
    claude = ["claude", "mcp", "add", "--scope", "user", "--transport", "http", SERVER, url]
    return [
        Snippet(
            "Claude Code",
            "~/.claude.json",
            shlex.join([*claude, "--header", f"Authorization: {authorization}"]),
            "Run this in a terminal. To replace an earlier token, first run "
            f"“claude mcp remove {SERVER}”.",
        ),
        Snippet("Codex", "~/.codex/config.toml", codex),
        Snippet("Gemini CLI", "~/.gemini/settings.json", config("mcpServers", typed)),
        Snippet("Cursor", "~/.cursor/mcp.json", config("mcpServers", plain)),
        Snippet(
            "VS Code",
            "User/mcp.json",
            config("servers", typed),
            "Open it from the Command Palette, with “MCP: Open User Configuration”.",
        ),
    ]
