"""What the helper is asked, by hooks, bridges and `doctor`, and how it answers."""

import hashlib
import json
import logging
import os
import re
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from governor.protocol.machines import Terms
from governor.runner.everyday.clients.base import Client, Happening
from governor.runner.everyday.clients.senders import addressed, worded
from governor.runner.everyday.facts import facts
from governor.runner.everyday.helper import fixed_model
from governor.runner.everyday.helper.control import McpCall, Status, Whose
from governor.runner.everyday.helper.places import Place, recently_seen
from governor.runner.everyday.helper.processes import client_above
from governor.runner.everyday.helper.sessions import OPEN_SECONDS, Session, Sessions
from governor.runner.everyday.helper.store import Store
from governor.runner.everyday.helper.twins import Twins
from governor.runner.everyday.helper.uplink import Uplink
from governor.runner.everyday.helper.verdicts import Judge
from governor.runner.everyday.home import Connection, commands_for
from governor.runner.hooks import session as hooks
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.gateway import Gateway
from governor.runner.hooks.helper import KeepAlive
from governor.runner.hooks.machine import RealMachine
from governor.runner.hooks.program import HOW_TO_CONNECT
from governor.runner.hooks.skills import SkillGuard

FACTS_SECONDS = 24 * 60 * 60
MOST_EXPECTED = 100
# The server closes a session after an hour of silence, and its token with it.
TOKEN_SECONDS = 10 * OPEN_SECONDS
UNBRIEFED = "It began before its hook was ready, so it may lack the profile's prompt."

log = logging.getLogger(__name__)


class NoPolicy(Exception):
    pass


class Hook(NamedTuple):
    client: str
    """Whose settings it is in, which may not be the client that ran it."""
    is_managed: bool
    url: str
    """The server that an admin's hook insists on, if any."""


@dataclass(frozen=True)
class Heard:
    """One payload from a hook."""

    client: Client
    payload: Json
    happening: Happening
    hook: Hook
    parent: int
    """The process that started the hook."""
    digest: bytes
    keep_alive: KeepAlive


class Helper:
    def __init__(self, folder: Path, connection: Connection) -> None:
        self.folder, self.connection = folder, connection
        self.store = Store(folder, connection.url)
        self.sessions = Sessions(self.store)
        self.uplink = Uplink(connection, self.sessions)
        self.twins = Twins()
        self._beginning, self._fetching = threading.Lock(), threading.Lock()
        self._release = version("agentsettings")

    def handle(self, words: list[str], payload: Json, keep_alive: KeepAlive) -> Mapping[str, Any]:
        match words:
            case ["status"]:
                return self.status(payload["directory"])
            case ["whose"]:
                return self.whose(**payload)
            case ["skill"]:
                return {"where": self.place_skill(**payload)}
            case ["hook", *_] if payload.get("agentsettings") == "ping":
                return self.status(payload["cwd"])
            case ["hook", source, name, url, parent, arguments, *variables]:
                digest = hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).digest()
                environment = dict(variable.split("=", 1) for variable in variables)
                payload["hook"] = {"arguments": arguments.split(), "environment": environment}
                # What an admin enforces counts on no hook that the person could remove.
                connected = self.connection.clients if source == "user" else []
                if (found := addressed(name, payload, connected)) is None:
                    return worded(payload, {})
                client, usual = found
                hook = Hook(name, is_managed=source != "user", url=url.rstrip("/"))
                happening = client.happening(usual)
                heard = Heard(client, usual, happening, hook, int(parent), digest, keep_alive)
                return worded(payload, self.answer(heard))
        raise LookupError(f"Nothing is called {words[0]}.")

    # Hooks

    def answer(self, heard: Heard) -> Json:
        client, happening = heard.client, heard.happening
        if heard.hook.url not in {"", self.connection.url}:
            return client.stopping(happening, HOW_TO_CONNECT.format(heard.hook.url))
        try:
            session = self.sessions.find(client.name, happening.conversation) or self._begin(heard)
        except NoPolicy:
            return client.stopping(happening, self.uplink.refusal())
        if session is None:
            return {}
        briefing: Json = {}  # Only for the first of two hooks, or the model would read it twice.

        def respond() -> Json:
            reply = self._respond(session, heard)
            if happening.kind == "start" or not reply:
                briefing.update(self._briefing(session, heard))
            return reply

        event = (heard.digest, happening.kind, happening.part)
        return self.twins.once(event, heard.hook, respond, heard.keep_alive) | briefing

    def _begin(self, heard: Heard) -> Session | None:
        """Any event but a last one begins a session, since its start may have been missed."""
        name, happening = heard.client.name, heard.happening
        if happening.kind in {"pause", "end"}:
            return None
        with self._beginning:  # Several hooks of one conversation can come together.
            if session := self.sessions.find(name, happening.conversation):
                return session
            place = Place.around(happening.directory)
            is_start = happening.kind == "start"
            if not heard.hook.is_managed and self._is_left_alone(place, asks_again=is_start):
                return None
            self.uplink.catch_up(anew=True)  # A session keeps the profile that it begins with.
            if (policy := self.uplink.policy) is None:
                raise NoPolicy
            return self.sessions.begin(name, happening, place, place.project_in(policy))

    def _is_left_alone(self, place: Place, *, asks_again: bool) -> bool:
        """Work in such a checkout causes no check-ins. Only its start asks about new projects."""
        if not self.connection.only_projects:
            return False
        if place.remotes and (asks_again or self.uplink.policy is None):
            self.uplink.catch_up()
        policy = self.uplink.policy
        return not (place.own_project_in(policy) if policy else place.remotes)

    def _respond(self, session: Session, heard: Heard) -> Json:
        client, happening = heard.client, heard.happening
        self._follow(session, heard)
        if happening.kind in {"pause", "end"}:
            return {}

        self.uplink.catch_up(session)
        terms = self.uplink.terms_of(session)
        if terms["fixed_model"]:
            self.sessions.read_usage(session)
        for note in fixed_model.notes(terms["fixed_model"], session, happening):
            self.sessions.note(session, note)
        refusal = self._refusal(terms)
        refusal = refusal or fixed_model.objection(terms["fixed_model"], session, happening)
        if refusal and happening.kind in {"start", "prompt"}:
            return client.stopping(happening, refusal)

        dialect, event = client.dialect, heard.payload.get("hook_event_name")
        if happening.kind == "start" or (happening.kind == "prompt" and event != dialect.prompt):
            return {}
        if happening.kind != "prompt" and not refusal and self._goes_to_gateway(session, heard):
            return {}
        judge = Judge(session, terms, refusal, self.uplink)
        environment = heard.payload["hook"]["environment"]
        machine = RealMachine.around(Path(session.checkout)).with_moved_folders(environment)
        skills = SkillGuard(session.skills, partial(self._ask_gateway, session))
        judging = hooks.Session(dialect, machine, judge, {}, happening.can_prompt, skills)
        return judging.respond(heard.payload, heard.keep_alive)

    def _ask_gateway(self, session: Session, method: str, params: Json) -> Any:
        if self.uplink.trouble and not self.uplink.reach(session):
            raise OSError(f"{self.uplink.away()}.")
        with closing(Gateway(f"{self.uplink.url}/mcp", session.token)) as gateway:
            return gateway.ask(method, params)

    def _follow(self, session: Session, heard: Heard) -> None:
        """Keeps the session's record up with its client."""
        happening = heard.happening
        with session.lock:
            session.touch()
            earlier, session.last = session.last, happening
            if happening.kind == "end":
                self.sessions.end(session)
            elif happening.kind not in {"call", "result"}:
                self.sessions.read_usage(session)
                if happening.kind == "start" and happening.part == 1:
                    session.is_briefed, session.announced_model = False, happening.model
                if heard.payload.get("prompt"):
                    session.turns_models = []
                if happening.part == 1:
                    session.processes = [*session.processes[-1:], client_above(heard.parent)]
                    self.sessions.save(session)
            elif happening.transcript != earlier.transcript:
                self.sessions.read_usage(session)
        if happening.kind == "end":
            self.uplink.hurry()

    def _briefing(self, session: Session, heard: Heard) -> Json:
        """A start means a new context, so the prompt is given again."""
        client, happening = heard.client, heard.happening
        if happening.kind in {"pause", "end"} or (session.is_briefed and happening.kind != "start"):
            return {}
        prompt = self.uplink.terms_of(session)["prompt"]
        with session.lock:
            if (briefing := client.briefing(happening, prompt)) is None:
                if happening.kind == "call" and prompt:
                    self.sessions.note(session, UNBRIEFED)
            elif happening.part == 1:
                session.is_briefed = True
                self.sessions.save(session)
            for note in client.notes(prompt):
                self.sessions.note(session, note)
        return briefing or {}

    def _goes_to_gateway(self, session: Session, heard: Heard) -> bool:
        """The gateway judges such a call. The bridge will ask whose it is."""
        client, payload = heard.client, heard.payload
        own = commands_for(client.name, self.folder).bridge
        managed = own[:-1]  # It names no folder.
        if not (client.calls_gateway(payload, own) or client.calls_gateway(payload, managed)):
            return False
        tool = client.dialect.mcp_tool(payload)
        call = (_plain(tool.name) if tool else "", payload.get("tool_input") or {})
        with session.lock:
            if heard.happening.kind == "call":
                session.expected = [*session.expected[-MOST_EXPECTED:], call]
        return True

    def _refusal(self, terms: Terms) -> str:
        return self.uplink.refusal() or terms["refusal"]

    # Bridges and `doctor`

    def whose(self, client: str, directory: str, call: McpCall | None, wake: bool) -> Whose:
        place = recently_seen(directory)
        nearby = self.sessions.in_checkout(client, place.checkout)
        others = [each for each in self.sessions.going() if each.client == client]
        session = next((each for each in [*nearby, *others] if call and _claims(each, call)), None)
        if session := session or next(iter(nearby), None):
            if call or wake:
                session.touch()
                self.uplink.catch_up(session)
            is_running = session.standing and session.standing["is_running"]
            if call or wake or (is_running and session.quiet_seconds < TOKEN_SECONDS):
                refusal = self._refusal(self.uplink.terms_of(session))
                return Whose(
                    token=session.token if is_running else "",
                    directory=session.checkout,
                    project=session.project["name"],
                    refusal=refusal or ("" if is_running else f"{self.uplink.away()}."),
                )
        return self._nobodys(place)

    def place_skill(self, token: str, name: str) -> str:
        """A client's own folder of skills is shared by all its sessions, so we write none there."""
        session = next((each for each in self.sessions.going() if each.token == token), None)
        try:
            with self._fetching:
                if session and session.skills.fetch([name], partial(self._ask_gateway, session)):
                    return f"Its files are in {session.skills.path / name}/ on this machine."
        except OSError as error:
            return f"Its files could not be put on this machine. {error}"
        return "Its files are not on this machine."

    def _nobodys(self, place: Place) -> Whose:
        """Bridges ask this all day, so it needs no check-in once there is a policy."""
        whose = Whose(token="", directory=str(place.checkout), project=None, refusal="")
        if self._is_left_alone(place, asks_again=False):
            return whose
        if self.uplink.policy is None:
            self.uplink.catch_up()
        if policy := self.uplink.policy:
            whose["project"] = place.project_in(policy)["name"]
        if self.uplink.trouble or not policy:
            whose["refusal"] = self.uplink.refusal()
        return whose

    def status(self, directory: str) -> Status:
        self.uplink.deliver()
        policy, place = self.uplink.policy, Place.around(directory)
        project = None
        if policy and not self._is_left_alone(place, asks_again=False):
            project = place.project_in(policy)
        return Status(
            pid=os.getpid(),
            is_revoked=self.uplink.is_revoked,
            suspension=self.uplink.suspension,
            trouble=self.uplink.trouble,
            offline_seconds_left=self.uplink.offline_seconds_left(),
            waiting_events=self.store.count_waiting(),
            refusal=self._refusal(project["terms"]) if project else self.uplink.refusal(),
            project=project["name"] if project else None,
            profile=project["terms"]["profile"] if project else None,
        )

    # Upkeep

    def look_after(self) -> None:
        try:
            self.sessions.look_after()
            self._refresh_facts()
        except Exception:
            log.exception("The helper's upkeep failed.")

    def _refresh_facts(self) -> None:
        """`connect` sent the first. Clients update themselves, so they are asked again daily."""
        now, clients = time.time(), self.connection.clients
        about = [self._release, *clients]
        told = self.store.read("facts").get("facts")
        is_due = told and self.sessions.open() and abs(now - told["at"]) > FACTS_SECONDS
        if told and told["about"] == about and not is_due:
            return
        self.store.write({"facts": {"at": now, "about": about}})

        def gather() -> None:
            self.uplink.facts = facts(clients, self.connection.environment)

        if told:
            threading.Thread(target=gather, daemon=True).start()


def _claims(session: Session, call: McpCall) -> bool:
    """Whether its hook has seen the call. Each sighting is good for one."""
    with session.lock:
        for name, arguments in session.expected:
            if arguments == call["arguments"] and _plain(call["name"]).endswith(name[-20:]):
                session.expected.remove((name, arguments))
                return True
    return False


def _plain(name: str) -> str:
    """Clients respell the names of tools, and cut the middle out of long ones."""
    return re.sub(r"[^a-z0-9]", "", name.lower())
