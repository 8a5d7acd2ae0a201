"""The conversations that are going on here. On the server, each is a run."""

import hashlib
import logging
import secrets
import threading
import time
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from agentsettings.common.masks import mask
from governor.protocol.machines import MAX_OPEN, Policy, Project, Standing, Terms
from governor.runner.everyday.clients import client_named
from governor.runner.everyday.clients.base import Happening
from governor.runner.everyday.helper.clock import NEVER
from governor.runner.everyday.helper.places import Place, branch_in, is_default_branch
from governor.runner.everyday.helper.processes import is_gone
from governor.runner.everyday.helper.store import Store
from governor.runner.hooks.dialect import Json
from governor.runner.skill_folders import SkillFolders

# A session that is quiet for longer is left out of check-ins, so that an idle machine asks little.
# The server closes it in the end, and its next event opens it again.
OPEN_SECONDS = 5 * 60
KEEP_SECONDS = 14 * 24 * 60 * 60
# A client can still be writing its transcript when it says that it has ended.
LAST_LOOK_SECONDS = 2
REQUESTS_PER_EVENT = 500
PREFIX = "session "

log = logging.getLogger(__name__)


@dataclass
class Session:
    """Its fields are stored. Change them with its `lock` held."""

    client: str
    token: str
    checkout: str
    project: Project
    """As it was at the start."""
    last: Happening
    active_at: float
    progress: Json
    """How far its usage has been read."""
    standing: Standing | None = None
    revision: str = ""
    """Of the policy that its standing goes with."""
    branch: str = ""
    """Its checkout's, when last looked at."""
    is_briefed: bool = False
    has_ended: bool = False
    notes: list[str] = field(default_factory=list)
    announced_model: str = ""
    """What its client said at the start, until its usage says more."""
    turns_models: list[str] = field(default_factory=list)
    processes: list[int | None] = field(default_factory=list)
    """What ran its last two hooks. Only one that ran both is surely the client."""

    def __post_init__(self) -> None:
        self.key = hashlib.sha256(self.token.encode()).hexdigest()
        self.lock = threading.RLock()
        self.confirmed = NEVER
        """When the server was last asked about it, and answered."""
        self.expected: list[tuple[str, Any]] = []
        """The names and arguments of calls that are on their way to the bridge."""

    @property
    def quiet_seconds(self) -> float:
        return abs(time.time() - self.active_at)

    @property
    def skills(self) -> SkillFolders:
        return SkillFolders.of_session(self.key)

    @property
    def has_lost_its_client(self) -> bool:
        match self.processes:
            case [int(earlier), int(pid)] if earlier == pid:
                return is_gone(pid)
        return False

    def touch(self) -> None:
        self.active_at = time.time()

    def terms_under(self, policy: Policy) -> Terms:
        """If it was quiet while the policy changed, its project's terms are newer than its own."""
        own = self.standing
        if own and (self.revision == policy["revision"] or not own["is_running"]):
            return own["terms"]
        by_name = {project["name"]: project for project in policy["projects"]}
        return (by_name.get(self.project["name"]) or own or self.project)["terms"]


class Sessions:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = threading.RLock()
        self._all: dict[tuple[str, str], Session] = {}
        for name, saved in store.read(PREFIX).items():
            try:
                session = Session(**saved | {"last": Happening(**saved["last"])})
            except (KeyError, TypeError):  # From another release. It starts again as a new run.
                store.write({name: None})
            else:
                self._all[session.client, session.last.conversation] = session

    def find(self, client: str, conversation: str) -> Session | None:
        session = self._all.get((client, conversation))
        return session if session and not session.has_ended else None

    def going(self) -> list[Session]:
        """The most recently active come first."""
        going = [session for session in list(self._all.values()) if not session.has_ended]
        return sorted(going, key=lambda session: session.quiet_seconds)

    def open(self) -> list[Session]:
        return [each for each in self.going() if each.quiet_seconds < OPEN_SECONDS][:MAX_OPEN]

    def begin(self, client: str, happening: Happening, place: Place, project: Project) -> Session:
        with self._lock:
            if earlier := self._all.get((client, happening.conversation)):
                self._close(earlier)  # The conversation is being resumed.
            now, token = time.time(), f"as_run_{secrets.token_urlsafe(32)}"
            session = Session(
                client, token, str(place.checkout), project, happening, now, {"since": now}
            )
            started = {
                "kind": "started",
                "client": client,
                "conversation": happening.conversation[:200],
                "model": happening.model,
                "bound": project["terms"]["id"],
                **place.described(project),
            }
            session.branch = started["branch"]
            self.save(session, mask(started, by_name=False))
            self._all[client, happening.conversation] = session
            return session

    def save(self, session: Session, *events: Json) -> None:
        with session.lock:
            fields = {name: getattr(session, name) for name in session.__dataclass_fields__}
            fields["last"] = asdict(session.last)
            is_closed = session.has_ended and self._all.get(_name_of(session)) is not session
            values = {PREFIX + session.key: None if is_closed else fields}
            self.store.write(values, ({**event, "session": session.key} for event in events))

    def record(self, session: Session, event: Json) -> None:
        self.store.write({}, [{**event, "session": session.key}])

    def note(self, session: Session, text: str) -> None:
        """Each is said once."""
        with session.lock:
            if text not in session.notes:
                session.notes.append(text)
                self.save(session, {"kind": "noted", "text": mask(text, by_name=False)})

    def read_usage(self, session: Session) -> None:
        """How far it got is stored with what it found, so a restart counts nothing twice."""
        with session.lock:
            before, progress = session.progress, deepcopy(session.progress)
            try:
                requests = client_named(session.client).usage(session.last, progress)
            except Exception:  # A new format must not stop anyone's work.
                log.exception("Reading the usage of a session failed.")
                self.note(session, "Some of its usage could not be read.")
                return
            if not requests and progress == before:
                return
            if models := [request.model for request in requests if request.model]:
                session.turns_models = list(dict.fromkeys(session.turns_models + models))
                session.announced_model = ""
            rows, size = list(map(asdict, requests)), REQUESTS_PER_EVENT
            parts = (rows[start : start + size] for start in range(0, len(rows), size))
            session.progress = progress
            try:
                self.save(session, *({"kind": "used", "requests": part} for part in parts))
            except Exception:
                session.progress = before
                raise
            # Only while it works: once it is idle, a change of branch is its person's doing.
            if requests:
                self._follow_branch(session)

    def end(self, session: Session) -> None:
        with session.lock:
            if session.has_ended:
                return
            session.last = replace(session.last, kind="end")
            self.read_usage(session)
            session.has_ended = True
            session.touch()
            self.save(session, {"kind": "ended"})
            session.skills.remove()

    def look_after(self) -> None:
        """Called every few seconds."""
        for session in list(self._all.values()):
            if session.quiet_seconds > (LAST_LOOK_SECONDS if session.has_ended else KEEP_SECONDS):
                self._close(session)
            elif not session.has_ended and session.has_lost_its_client:
                self.end(session)
            elif session.quiet_seconds < OPEN_SECONDS:
                self.read_usage(session)

    def in_checkout(self, client: str, checkout: Path) -> list[Session]:
        return [s for s in self.going() if s.client == client and s.checkout == str(checkout)]

    def _follow_branch(self, session: Session) -> None:
        """Work often starts on the default branch, and its pull request comes from a new one."""
        if (branch := branch_in(session.checkout)) in {"", session.branch}:
            return
        session.branch = branch
        if not is_default_branch(session.checkout, branch):
            self.save(session, mask({"kind": "moved", "branch": branch}, by_name=False))

    def _close(self, session: Session) -> None:
        with self._lock, session.lock:
            if self._all.get(_name_of(session)) is session:
                self.read_usage(session)
                session.has_ended = True
                del self._all[_name_of(session)]
                self.save(session)
                session.skills.remove()


def _name_of(session: Session) -> tuple[str, str]:
    return session.client, session.last.conversation
