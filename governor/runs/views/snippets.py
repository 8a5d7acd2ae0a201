"""What to paste into each MCP client so that it reaches the gateway."""

import json
from dataclasses import dataclass

SERVER = "agentsettings"


@dataclass(frozen=True)
class Snippet:
    client: str
    file: str
    text: str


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
    return [
        Snippet("Claude Code", ".mcp.json", config("mcpServers", typed)),
        Snippet("Codex", "~/.codex/config.toml", codex),
        Snippet("Gemini CLI", "~/.gemini/settings.json", config("mcpServers", typed)),
        Snippet("Cursor", "~/.cursor/mcp.json", config("mcpServers", plain)),
        Snippet("VS Code", ".vscode/mcp.json", config("servers", typed)),
    ]
