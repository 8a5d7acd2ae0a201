"""An older stdio MCP server that bends the schema, pages its tools, and exits on a new method."""

import json
import sys

PAGES = {
    None: ([{"name": "odd", "inputSchema": {}, "outputSchema": {"type": "array"}}, {}], "next"),
    "next": ([{"name": "good", "inputSchema": {"type": "object"}, "description": None}], "next"),
}
calls = 0

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    match request["method"]:
        case "initialize":
            info, offers = {"name": "odd", "version": "1"}, {"tools": {}}
            result = {"protocolVersion": "2024-11-05", "capabilities": offers, "serverInfo": info}
        case "tools/list":
            tools, cursor = PAGES[request.get("params", {}).get("cursor")]
            result = {"tools": tools, "nextCursor": cursor}
        case "tools/call":
            calls += 1
            result = {"content": [{"type": "text", "text": calls}], "isError": None}
        case _:
            sys.exit("unknown method")
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
