"""kill -9, over and over, under clients that write down what they were told.

The server is killed 50 times on each database, at a seeded delay after one of the `MOMENTS`.
Clients repeat the held calls that got no answer.
"""

import asyncio
import itertools
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import httpx2
import pytest

from tests.faults.clients import ASKS, PATIENCE, WRITES, audited, call, made
from tests.faults.restarts import restarter
from tests.faults.runners import descendants
from tests.support.commands import environment
from tests.support.server import eventually
from tests.support.upstreams import have_ended

pytestmark = pytest.mark.faults

KILLS = 50
MOMENTS = ["saved", "calling", "asked", "approved", "making an approved call", "answered"]


class Traffic:
    def __init__(self, node, upstream, threads):
        self.node, self.threads, self.numbers = node, threads, itertools.count()
        self.free, self.asking = node.launch(**WRITES), node.launch(**ASKS)
        node.post("/profiles", name="Edited")
        self.reached = {moment: threading.Event() for moment in MOMENTS}
        self.over = threading.Event()
        upstream.handlers |= {"read": self.read, "write": self.write}
        # The ledger.
        self.versions, self.calls, self.approvals, self.answers = {}, [], [], {}
        self.first_asked = {}  # The server drops a request's arguments once it is over.

    def begin(self):
        for event in (self.over, *self.reached.values()):
            event.clear()
        self.answers[f"held {next(self.numbers)}"] = None
        return [*map(self.repeatedly, [self.save, self.call, self.decide]), *self.ask_again()]

    def repeatedly(self, action):
        def loop():
            with suppress(httpx2.TransportError):
                while not self.over.wait(0.02):
                    action()

        return self.threads.submit(loop)

    def ask_again(self):
        return [self.threads.submit(self.ask, key) for key in self.unanswered()]

    def unanswered(self):
        return [key for key, answer in self.answers.items() if answer is None]

    def save(self):
        text = f"Save {next(self.numbers)}."
        reply = self.node.api.patch("/profiles/edited", json={"instructions": text})
        version = reply.raise_for_status().json()["version"]
        assert self.versions.setdefault(version, text) == text, "An acknowledged save was undone."
        self.reached["saved"].set()

    def call(self):
        key = f"free {next(self.numbers)}"
        assert call(self.node, self.free, "hub.read", key=key) == "read done"
        self.calls.append(key)

    def ask(self, key):
        with suppress(httpx2.TransportError):
            self.answers[key] = call(self.node, self.asking, "hub.write", key=key)
            self.reached["answered"].set()

    def decide(self):
        """Like a person, it approves each call once, and rejects it if it is asked again."""
        decisions = sorted(self.node.everything("/decisions"), key=lambda each: each["id"])
        for decision in decisions:
            if decision["status"] != "pending":
                continue
            assert decision["id"] not in self.approvals, "An acknowledged approval was undone."
            self.reached["asked"].set()
            key = decision["payload"]["arguments"]["key"]
            if self.first_asked.setdefault(key, decision["id"]) != decision["id"]:
                self.node.post(f"/decisions/{decision['id']}/reject")
            else:
                self.approvals.append(self.node.post(f"/decisions/{decision['id']}/approve")["id"])
                self.reached["approved"].set()

    def read(self, context, arguments):
        self.reached["calling"].set()
        return {"content": [{"type": "text", "text": "read done"}]}

    async def write(self, context, arguments):
        self.reached["making an approved call"].set()
        await asyncio.sleep(0.1)
        return {"content": [{"type": "text", "text": "write done"}]}


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_nothing_acknowledged_is_lost_and_no_approved_call_runs_twice(
    request, database, upstream, start, threads, cleanup
):
    variables = request.getfixturevalue("cluster").variables if database == "postgresql" else {}
    node = start(variables | {"AGENTSETTINGS_READS_PER_MINUTE": 10**6})
    traffic, chance = Traffic(node, upstream, threads), random.Random(database)

    server = cleanup.enter_context(restarter(node))
    for moment in itertools.islice(itertools.cycle(MOMENTS), KILLS):
        clients = traffic.begin()
        came = traffic.reached[moment].wait(PATIENCE)
        time.sleep(chance.uniform(0, 0.05))
        server.kill()
        for client in clients:
            client.result(PATIENCE)
        assert came, moment
        server.start()

    deciding = traffic.repeatedly(traffic.decide)
    for client in traffic.ask_again():
        client.result(PATIENCE)
    traffic.over.set()
    deciding.result(PATIENCE)

    history = node.everything("/profiles/edited/versions")
    stored = {each["version"]: each["snapshot"]["instructions"] for each in history}
    assert traffic.versions.items() <= stored.items()
    profile = node.api.get("/profiles/edited").json()
    assert sorted(stored) == list(range(1, profile["version"] + 1))
    assert profile["instructions"] == stored[profile["version"]]
    assert len(node.everything("/audit", profile=profile["id"])) == len(stored)

    approved = node.everything("/decisions", status="approved")
    assert set(traffic.approvals) <= {each["id"] for each in approved}

    executions = Counter(made(upstream))
    assert set(executions.values()) == {1}
    assert set(traffic.calls) <= set(executions) <= set(audited(node))
    done = {key for key, answer in traffic.answers.items() if answer == "write done"}
    unknown = {key for key, answer in traffic.answers.items() if "outcome unknown" in answer}
    asked_again = {key for key, answer in traffic.answers.items() if "rejected" in answer}
    assert done | unknown | asked_again == set(traffic.answers)
    assert done <= set(executions)
    # The kills did fall where it hurts.
    assert all([traffic.versions, traffic.calls, done, unknown & set(executions)])
    counts = [traffic.versions, traffic.calls, traffic.approvals, done, unknown, asked_again]
    print("Saves, calls, approvals, done, unknown, asked again:", *map(len, counts))


def test_workers_end_with_a_killed_server_so_that_it_can_start_again(start):
    node = start({}, workers=2)
    workers = descendants(node.pid)
    assert len(workers) >= 2

    node.kill()

    eventually(lambda: have_ended(workers), PATIENCE)
    node.start()
    node.post("/profiles", name="After")


def test_sqlite_syncs_each_commit_against_a_power_cut(tmp_path):
    ask = "print(connection.cursor().execute('PRAGMA synchronous').fetchone()[0])"
    script = f"import django; django.setup(); from django.db import connection; {ask}"
    variables = environment(
        AGENTSETTINGS_HOME=str(tmp_path), DJANGO_SETTINGS_MODULE="agentsettings.settings"
    )
    full = b"2\n"
    assert subprocess.check_output([sys.executable, "-c", script], env=variables) == full
