"""Stands in for Claude Code. It starts a child, and calls `hub.write` with its prompt as key."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

options = dict(argument.split("=", 1) for argument in sys.argv if "=" in argument)
[gateway] = json.loads(Path(options["--mcp-config"]).read_text())["mcpServers"].values()
subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL)

prompt = json.load(sys.stdin)["message"]["content"]
parameters = {"name": "hub.write", "arguments": {"key": prompt}}
message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
headers = {
    "Authorization": f"Bearer {os.environ['AGENTSETTINGS_RUN_TOKEN']}",
    "Accept": "application/json",
    "Content-Type": "application/json",
}
with urlopen(Request(gateway["url"], json.dumps(message).encode(), headers)) as reply:
    said = json.load(reply)["result"]["content"][0]["text"]
print(json.dumps({"type": "result", "is_error": False, "result": said, "num_turns": 1}))
