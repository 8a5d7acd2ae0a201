"""A connected machine with no client on it, which says what a test tells it to."""

import time
from itertools import count

from agentsettings.common import vault
from governor.machines.services import machine_connect
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of

FACTS = {"name": "laptop", "system": "Linux", "version": "0.2.0", "clients": {"claude": "2.1.0"}}


class Simulated:
    """`post` takes a credential and a check-in, and returns the reply."""

    def __init__(self, actor, post=None, key="laptop", credential=None):
        if actor:
            self.row, credential = machine_connect(actor, key=key, **FACTS)
        self.credential, self.post, self.numbers = credential, post, count(1)
        self.outbox, self.open, self.standings = [], [], {}
        self.policy, self.clock_error = {"revision": ""}, 0

    def add(self, kind, session, ago=0, **fields):
        at = time.time() + self.clock_error - ago
        numbered = {"number": next(self.numbers), "at": at, "session": session, "kind": kind}
        self.outbox.append(numbered | fields)

    def start(self, token=None, **fields):
        self.token = token or vault.new_secret("run")
        blank = dict.fromkeys(["conversation", "remote", "branch", "commit", "model"], "")
        self.open.append(session := vault.digest(self.token))
        self.add("started", session, **blank | {"client": "claude"} | fields)
        return session

    def call(self, session, command="ls", **fields):
        arguments = {"command": command}
        footprint = footprint_as_json(footprint_of("native.shell", arguments, Machine()))
        call = {"tool": "native.shell", "arguments": arguments, "footprint": footprint}
        verdict = {"outcome": "allowed", "rule": "native tool", "rule_name": "", "watched": {}}
        self.add("called", session, **call | verdict | fields)

    def end(self, session):
        self.open.remove(session)
        self.add("ended", session)

    def message(self, **more):
        now, revision = time.time() + self.clock_error, self.policy["revision"]
        return {"now": now, "revision": revision, "events": self.outbox, "open": self.open} | more

    def check_in(self, **more):
        return self.take(self.post(self.credential, self.message(**more)))

    def take(self, reply):
        self.outbox = [event for event in self.outbox if event["number"] > reply["delivered"]]
        self.policy = reply.get("policy", self.policy)
        self.standings |= reply.get("sessions", {})
        return reply

    def terms_in(self, project="default"):
        return next(each["terms"] for each in self.policy["projects"] if each["name"] == project)
