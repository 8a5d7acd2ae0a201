"""A stdio MCP server that starts at once, leaves a child behind, and dies when asked."""

import itertools
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

# Our process ids mean nothing outside the sandbox, so tests look for this argument.
seconds = f"600.{secrets.randbelow(10**12)}"
subprocess.Popen(["sleep", seconds], stdout=subprocess.DEVNULL)
print("starting with", os.environ.get("TOKEN"), file=sys.stderr, flush=True)
calls = itertools.count(1)

for line in sys.stdin:
    request = json.loads(line)
    match request["method"], request.get("params", {}).get("name"):
        case "initialize", _:
            info = {"name": "stdio", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
        case "tools/list", _:
            # PostgreSQL stores this maximum as an integer, which is not equal to it.
            schema = {"type": "object", "properties": {"size": {"maximum": sys.float_info.max}}}
            result = {"tools": [{"name": name, "inputSchema": schema} for name in ("about", "die")]}
        case "tools/call", "about":
            about = {"straggler": f"sleep {seconds}", "environment": dict(os.environ)}
            about |= {"arguments": request["params"].get("arguments"), "directory": str(Path.cwd())}
            result = {"content": [], "structuredContent": about | {"calls": next(calls)}}
        case "tools/call", "die":
            sys.exit("out of memory")
        case _:
            result = None
    if "id" in request:
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
