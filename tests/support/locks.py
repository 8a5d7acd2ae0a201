"""Rules, files and hosts for a sandbox to lock."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from profiles.policy.locks import locks_of
from profiles.policy.rules import Rule
from profiles.policy.starter import STARTER_RULES


def deny(name="mine", tools=("*",), **fields):
    return {"name": name, "effect": "deny", "tools": list(tools), **fields}


def locks(*rules):
    return locks_of([*STARTER_RULES, *map(Rule.from_json, rules)])


def write(folder, *names):
    """Each file says its own name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"<{name}>\n")


class Recording(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.requestline, self.headers, body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"<{self.server.server_address[0]}>".encode())

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    def server_bind(self):
        self.socket.bind(self.server_address)  # Without asking for the address's name.
        self.server_address = self.socket.getsockname()


@contextmanager
def host_at(address):
    """A web server on a loopback address of its own, which answers with that address."""
    with Host((address, 0), Recording) as host:
        host.requests, host.url = [], "http://{}:{}".format(*host.server_address)
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
