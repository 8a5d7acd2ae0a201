"""An OTLP/HTTP receiver on loopback, which decodes with the protocol's own definitions."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

HANG_UP = "hang up"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        server.path, server.headers = self.path, self.headers
        answer = server.answers.pop(0) if server.answers else (200, {}, {})
        if len(body) > server.limit:
            answer = (413, {}, {})
        if answer == HANG_UP or answer[0] == 200:
            server.records += decoded(body)
        if answer != HANG_UP:
            status, reply, headers = answer
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *args):
        pass


def decoded(body):
    """It refuses any field that the protocol lacks."""
    (logs,) = json_format.Parse(body, ExportLogsServiceRequest()).resource_logs
    for record in logs.scope_logs[0].log_records:
        named = {"name": record.event_name, "body": record.body.string_value}
        yield (
            named
            | {"time": record.time_unix_nano, "severity": record.severity_number}
            | {
                each.key.removeprefix("agentsettings.audit."): getattr(
                    each.value, each.value.WhichOneof("value")
                )
                for each in [*logs.resource.attributes, *record.attributes]
            }
        )


@contextmanager
def receiving():
    """`answers` are given in turn, each as (status, body, headers). After them it accepts."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.records, server.answers, server.limit = [], [], 20_000_000
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
