"""Restarting a server quickly. Most of a start is imports, so each is forked after those."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.server import eventually

FORKER = """
import os, sys, django
django.setup()
import agentsettings.asgi, agentsettings.server, agentsettings.urls, governor.gateway.endpoint
from agentsettings.cli import main

for _ in sys.stdin:
    if not (pid := os.fork()):
        os.dup2(2, 1)
        main()
    print(pid, flush=True)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    print("ended", flush=True)
"""


class Restarter:
    def __init__(self, node, forker):
        self.node, self.forker, self.pid = node, forker, None

    def start(self):
        print(file=self.forker.stdin, flush=True)
        self.pid = int(self.forker.stdout.readline())
        eventually(self.node.is_ready, seconds=180)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        assert self.forker.stdout.readline() == "ended\n"


@contextmanager
def restarter(node):
    """Takes over from the node's own process."""
    node.kill()
    command = [sys.executable, "-c", FORKER, *node.command[1:]]
    variables = node.environment | {"DJANGO_SETTINGS_MODULE": "agentsettings.settings"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        node.log_file.open("ab") as log,
        subprocess.Popen(command, env=variables, stderr=log, **pipes) as node.process,
    ):
        server = Restarter(node, node.process)
        try:
            server.start()
            yield server
        finally:
            if server.pid:  # The forker reaps nothing, so this is still our server's id.
                os.kill(server.pid, signal.SIGKILL)
