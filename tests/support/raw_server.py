"""An MCP server that sends whatever bytes a test asks for, over HTTP or as a stdio child.

Its tools keep a cart for each session, and `say` answers with the text that it is given.
"""

import itertools
import json
import os
import sys
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STREAM = {"Content-Type": "text/event-stream"}


def _tool(name, *, read_only=False):
    hints = {"readOnlyHint": read_only, "destructiveHint": False}
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": hints}


def reply_to(message, **body):
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}).encode()


class Shop:
    """What both transports answer."""

    def __init__(self):
        reads = [_tool(name, read_only=True) for name in ("cart", "say", "hang", "cancelled")]
        self.pages = {None: {"tools": [*reads, _tool("add")]}}
        self.capabilities = {"tools": {}, "resources": {}}
        self.carts, self.messages = defaultdict(list), []

    def received(self, method):
        return [message for message in self.messages if message.get("method") == method]

    def answer(self, message, session):
        """None for silence."""
        params, cart = message.get("params", {}), self.carts[session]
        match message["method"], params.get("name"):
            case "initialize", _:
                result = {"protocolVersion": "2025-06-18", "capabilities": self.capabilities}
            case "tools/list", _:
                result = self.pages[params.get("cursor")]
            case "resources/list", _:
                result = {"resources": [{"uri": f"cart://{item}"} for item in ["shelf", *cart]]}
            case "tools/call", "hang":
                return None
            case "tools/call", "say":
                text = params["arguments"]["text"].replace("ID", str(message["id"]))
                return text.replace("HUGE", "x" * 17 * 2**20).encode("latin-1")
            case "tools/call", "cancelled":
                told = [each["params"] for each in self.received("notifications/cancelled")]
                hung = [m["id"] for m in self.messages if m.get("params", {}).get("name") == "hang"]
                data = {"cancelled": [each["requestId"] for each in told], "hung": hung}
                result = {"content": [], "structuredContent": data}
            case "tools/call", _:
                cart += params["arguments"].values()
                result = {"content": [], "structuredContent": {"cart": cart}}
            case _:
                return reply_to(message, error={"code": -32601, "message": "Unknown"})
        return reply_to(message, result=result)


class RawServer(Shop):
    """`script` maps a method, a tool's name or "GET" to a function that answers in its place.

    The function takes the HTTP exchange and the message.
    """

    def __init__(self, *, keeps_sessions=True):
        super().__init__()
        self.keeps_sessions, self.sessions, self.deleted = keeps_sessions, set(), []
        self.script, self.forgotten = {}, (404, b"")
        self.numbers, self.stopping = itertools.count(1), threading.Event()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Exchange)
        self._http.shop = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/mcp"
        threading.Thread(target=self._http.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def calls(self, name):
        return [each for each in self.received("tools/call") if each["params"]["name"] == name]


class Exchange(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    requests_on_this_connection = 0

    def do_POST(self):
        shop, session = self.server.shop, self.headers["Mcp-Session-Id"]
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method, headers = message.get("method"), {}
        self.requests_on_this_connection += 1
        if method == "initialize" and shop.keeps_sessions:
            shop.sessions.add(session := f"session-{next(shop.numbers)}")
            headers = {"Mcp-Session-Id": session}
        elif session and session not in shop.sessions:
            return self.send(*shop.forgotten)
        shop.messages.append(message)
        if scripted := shop.script.get(message.get("params", {}).get("name", method)):
            return scripted(self, message)
        if "id" not in message or not method:
            return self.send(202)
        if (answer := shop.answer(message, session)) is None:
            return shop.stopping.wait()
        return self.send(200, answer, headers)

    def do_GET(self):
        self.server.shop.script.get("GET", lambda *_: self.send(405))(self, None)

    def do_DELETE(self):
        self.server.shop.deleted.append(session := self.headers["Mcp-Session-Id"])
        self.server.shop.sessions.discard(session)
        self.send(200)

    def send(self, status, body=b"", headers=None):
        self.begin(status, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def begin(self, status=200, headers=STREAM | {"Connection": "close"}):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def event(self, **message):
        self.wfile.write(f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n".encode())

    def hang_up(self, *_):
        self.close_connection = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


def over_stdio(**env):
    """Its config. ON_PROBE is "exit" or "ignore", and CHATTY makes it log to stdout."""
    return {"command": sys.executable, "args": ["-I", "-S", __file__], "env": env}


if __name__ == "__main__":
    shop = Shop()
    for line in sys.stdin.buffer:
        shop.messages.append(message := json.loads(line))
        if os.environ.get("CHATTY"):
            sys.stdout.buffer.write(b'{"level":30,"id":1,"method":"GET"}\nGot ' + line + line)
            sys.stdout.buffer.write(b"\xff{ not JSON\r\nReady. ")
        if message.get("method") == "server/discover" and (habit := os.environ.get("ON_PROBE")):
            if habit == "exit":
                sys.exit("Unknown method")
        elif "id" in message and (answer := shop.answer(message, None)):
            sys.stdout.buffer.write(answer)
        sys.stdout.buffer.write(b"\n")
        sys.stdout.flush()
