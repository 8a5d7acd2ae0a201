"""An MCP server over HTTP that costs next to nothing, so that a gateway's own work shows.

Usage: echo.py PORT
"""

import asyncio
import json
import re
import sys
from http import HTTPStatus

import uvloop

TOOL = {
    "name": "echo",
    "description": "Return the text it is given.",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
    "annotations": {"readOnlyHint": True},
}
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "echo", "version": "1"},
}


def answer(message):
    match message:
        case {"method": "tools/call", "params": {"arguments": {"text": text}}}:
            return {"result": {"content": [{"type": "text", "text": text}], "isError": False}}
        case {"method": "tools/list"}:
            return {"result": {"tools": [TOOL]}}
        case {"method": "initialize"}:
            return {"result": HANDSHAKE}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Unknown method"}}


def respond(head, body):
    if not head.startswith(b"POST"):
        return HTTPStatus.OK if head.startswith(b"DELETE") else HTTPStatus.METHOD_NOT_ALLOWED, ""
    if "id" not in (message := json.loads(body)):
        return HTTPStatus.ACCEPTED, ""
    return HTTPStatus.OK, json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message)})


async def converse(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)\r\ncontent-length: *(\d+)", head)
            status, reply = respond(head, await reader.readexactly(int(length[1]) if length else 0))
            writer.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
                f"mcp-session-id: echo\r\ncontent-length: {len(reply)}\r\n\r\n{reply}".encode()
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve(port):
    server = await asyncio.start_server(converse, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
