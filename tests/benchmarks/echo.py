"""An MCP server that costs next to nothing, so that a gateway's own work shows.

Usage: echo.py PORT for HTTP, or echo.py alone for stdio.

Over HTTP it gives out session ids. At /mcp it lists only `echo`. At /mcp/NAME/COUNT it lists
that many tools, `echo` among them, and no two names share a definition.
"""

import asyncio
import json
import re
import secrets
import sys
from http import HTTPStatus
from random import Random

import uvloop

ECHO = {
    "name": "echo",
    "description": "Return the text it is given.",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}, "padding": {"type": "integer"}},
        "required": ["text"],
    },
    "annotations": {"readOnlyHint": True},
}
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "echo", "version": "1"},
}
LINE = '    return render(request, "orders/list.html", {"orders": orders})\n'
VERBS = ["get", "list", "search", "create", "update"]
NOUNS = ["issue", "branch", "comment", "page", "ticket", "release", "metric", "user", "invoice"]
WORDS = [*VERBS, *NOUNS, "the", "of", "a", "that", "with", "matching", "optional", "identifier"]


def padding(size):
    """Source code, whose quotes and line ends need escaping."""
    return (LINE * (size // len(LINE) + 1))[:size]


def definition(random, number):
    """About 920 bytes as a gateway lists it."""

    def sentence(words):
        return " ".join(random.choices(WORDS, k=words)).capitalize() + "."

    verb, names = random.choice(VERBS), random.sample(NOUNS, 5)
    properties = {name: {"type": "string", "description": sentence(9)} for name in names}
    return {
        "name": f"{verb}_{names[0]}_{number}",
        "description": sentence(41),
        "inputSchema": {"type": "object", "properties": properties, "required": names[:2]},
        "annotations": {"readOnlyHint": verb not in {"create", "update"}},
    }


def tools_at(path):
    random, count = Random(path), path.rpartition("/")[2]
    numbers = range(1, int(count)) if count.isdigit() else []
    return [ECHO, *(definition(random, number) for number in numbers)]


def answer(message, path):
    match message:
        case {"method": "tools/call", "params": {"arguments": arguments}}:
            text = arguments["text"] + padding(arguments.get("padding", 0))
            return {"result": {"content": [{"type": "text", "text": text}], "isError": False}}
        case {"method": "tools/list"}:
            return {"result": {"tools": tools_at(path)}}
        case {"method": "initialize"}:
            return {"result": HANDSHAKE}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Unknown method"}}


def reply_to(message, path=""):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message, path)})


def respond(head, body):
    """The status, any further headers, and the body."""
    verb, path, _ = head.decode("latin-1").split(" ", 2)
    if verb != "POST":
        return HTTPStatus.OK if verb == "DELETE" else HTTPStatus.METHOD_NOT_ALLOWED, "", ""
    if "id" not in (message := json.loads(body)):
        return HTTPStatus.ACCEPTED, "", ""
    is_opening = message["method"] == "initialize"
    headers = f"mcp-session-id: {secrets.token_hex(16)}\r\n" if is_opening else ""
    return HTTPStatus.OK, headers, reply_to(message, path)


async def converse(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)\r\ncontent-length: *(\d+)", head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            status, headers, reply = respond(head, body)
            writer.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
                f"{headers}content-length: {len(reply)}\r\n\r\n{reply}".encode()
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def serve_http(port):
    server = await asyncio.start_server(converse, "127.0.0.1", port)
    await server.serve_forever()


def serve_stdio():
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            print(reply_to(message), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        uvloop.run(serve_http(int(sys.argv[1])))
    else:
        serve_stdio()
