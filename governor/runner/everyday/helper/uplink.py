"""Checking in with the server: events go up, and the policy comes down."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, Self, cast

import httpx2

from governor.protocol.machines import (
    CHECK_IN,
    CHECK_IN_SECONDS,
    FRESH_SECONDS,
    CheckedIn,
    Facts,
    Policy,
    Terms,
)
from governor.runner.everyday.helper.clock import NEVER, Moment
from governor.runner.everyday.helper.sessions import Session, Sessions
from governor.runner.everyday.home import Connection

REQUEST_SECONDS = 10
# How long a call waits for news, before it goes on under the last policy.
PATIENCE_SECONDS = 2
# With no session at work, and events that could not be delivered.
RETRY_SECONDS = 30
# With nothing to say, so that a quiet day does not use up the hours allowed without the server.
IDLE_SECONDS = 15 * 60
SAVE_SECONDS = 60
CLOCK_DRIFT_SECONDS = 5 * 60
FOR_EVER = 1e9
REVOKED = "This machine is no longer connected. To connect it again, run `agentsettings connect`."

log = logging.getLogger(__name__)


class Away(Exception):
    """Whatever answered, if anything did, was not our server at work."""


class Revoked(Exception):
    def __init__(self, suspension: str) -> None:
        self.suspension = suspension


class Uplink:
    """Inside its `with` block, a thread checks in."""

    def __init__(self, connection: Connection, sessions: Sessions) -> None:
        self.url, self.sessions, self.store = connection.url, sessions, sessions.store
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {connection.credential}"},
            timeout=httpx2.Timeout(REQUEST_SECONDS, connect=CHECK_IN_SECONDS),
            verify=not self.url.startswith("http://"),
        )
        self.facts: Facts | None = None
        """To send once."""
        self.trouble = ""
        """Why the server counts as away, if it does."""
        self._news = threading.Condition()
        self._is_wanted = self._is_trying = self._is_closed = False
        self._answered = self._failed = self._saved = NEVER
        """`_answered` is when the question left, since the answer is at least that new."""
        self._attempts = self._last_failure = 0
        self._restore(hashlib.sha256(connection.credential.encode()).hexdigest())

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_in_touch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """The next helper may be starting, so a reply that comes after this is not stored."""
        with self._news:
            self._is_closed = True
            self.hurry()

    def _restore(self, credential: str) -> None:
        self._credential = credential
        saved = self.store.read("uplink")
        if (contact := saved.get("uplink", {})).get("credential") != credential:
            # The same person has connected anew. For anyone else, `connect` removes the store.
            for session in self.sessions.going():
                self.sessions.end(session)
            self.store.write({"uplink": None, "uplink policy": None})
            saved, contact = {}, {"is_revoked": False, "offline": 0, "counted": Moment.now()}
        self.policy: Policy | None = saved.get("uplink policy")
        self.is_revoked: bool = contact["is_revoked"]
        self.suspension: str = contact.get("suspension", "")
        """What its person must do, if it is revoked only until they have."""
        self._offline: float = contact["offline"]
        self._counted = Moment(*contact["counted"])
        if self._counted.wall > Moment.now().wall + CLOCK_DRIFT_SECONDS:
            self._offline = FOR_EVER  # The clock was set back while nothing here kept time.

    def offline_seconds_left(self) -> float:
        allowed = self.policy["offline_hours"] * 3600 if self.policy else 0
        return max(0.0, allowed - self._seconds_offline())

    def _seconds_offline(self) -> float:
        """The time is added up in steps, so that setting the clock back returns none of it."""
        with self._news:
            self._offline, self._counted = self._offline + self._counted.age, Moment.now()
            return self._offline

    def refusal(self) -> str:
        """Why no policy is in force here, or nothing."""
        if self.is_revoked:
            return f"This machine is suspended. {self.suspension}" if self.suspension else REVOKED
        if self.policy is None:
            return f"{self.away()}, and has no policy yet."
        if self.offline_seconds_left() or self._answered.age < FRESH_SECONDS:
            return ""
        hours = self.policy["offline_hours"]
        return f"{self.away()}. The workspace allows {hours} h of work without it, which is over."

    def away(self) -> str:
        return f"Agent Settings cannot reach {self.url} ({self.trouble or 'no answer yet'})"

    def terms_of(self, session: Session) -> Terms:
        with self._news:
            return session.terms_under(self.policy) if self.policy else session.project["terms"]

    def catch_up(self, session: Session | None = None, *, anew: bool = False) -> None:
        """Waits for news if ours is old, unless the server has just failed to give any."""
        began = Moment.now()

        def is_fresh() -> bool:
            answered = session.confirmed if session else self._answered
            return answered.steady >= began.steady if anew else answered.age < FRESH_SECONDS

        if is_fresh():
            return
        excuse = FRESH_SECONDS + (REQUEST_SECONDS if self._is_trying else 0)
        if self.trouble and self._failed.age < excuse:
            return
        can_go_on = self.offline_seconds_left() or self.is_revoked
        self._wait_for(is_fresh, PATIENCE_SECONDS if can_go_on else REQUEST_SECONDS)

    def reach(self, session: Session | None = None) -> bool:
        """Whether the server is there right now, and has the session."""
        began = Moment.now().steady

        def has_answered() -> bool:
            answered = session.confirmed if session else self._answered
            return answered.steady >= began

        return self._wait_for(has_answered, PATIENCE_SECONDS if self.trouble else REQUEST_SECONDS)

    def deliver(self) -> None:
        """Returns once the outbox is empty, or the server stops taking it."""
        waiting = FOR_EVER
        while self.reach() and 0 < (left := self.store.count_waiting()) < waiting:
            waiting = left

    def hurry(self) -> None:
        with self._news:
            self._is_wanted = True
            self._news.notify_all()

    def _wait_for(self, is_done: Callable[[], bool], seconds: float) -> bool:
        with self._news:
            earlier = self._attempts
            self.hurry()
            if not self._news.wait_for(lambda: is_done() or self._last_failure > earlier, seconds):
                self.trouble, self._failed = self.trouble or "it does not answer", Moment.now()
            return is_done()

    def _keep_in_touch(self) -> None:
        began = time.monotonic()
        while True:
            with self._news:
                rest = began + CHECK_IN_SECONDS - time.monotonic()
                is_wanted = self._news.wait_for(lambda: self._is_wanted, rest)
                self._is_wanted, began = False, time.monotonic()
            if self._is_closed:
                return self._http.close()
            try:
                if is_wanted or self._has_business():
                    self._attempt()
            except Exception as error:
                log.exception("A check-in failed.")
                self._fail(f"this machine has a fault: {type(error).__name__}")

    def _has_business(self) -> bool:
        if self.sessions.open() and not self.is_revoked:
            return True
        if self.facts or self.store.count_waiting():
            return not (self.trouble and self._failed.age < RETRY_SECONDS)
        return not self.is_revoked and min(self._seconds_offline(), self._failed.age) > IDLE_SECONDS

    def _attempt(self) -> None:
        with self._news:
            self._attempts, self._is_trying = self._attempts + 1, True
        try:
            self._check_in()
        except Away as away:
            self._fail(str(away))
        except Revoked as revoked:
            self.is_revoked, self.suspension = True, revoked.suspension
            self._save()
            self._fail("it has revoked this machine")
        if self._saved.age > SAVE_SECONDS:
            self._save()

    def _fail(self, why: str) -> None:
        with self._news:
            self.trouble, self._failed = why, Moment.now()
            self._last_failure, self._is_trying = self._attempts, False
            self._news.notify_all()

    def _check_in(self) -> None:
        # Sessions first, so that each one's start is in this batch, or else in the backlog.
        asked, facts, sessions = Moment.now(), self.facts, self.sessions.open()
        events, held = self.store.next_batch(), self.policy["revision"] if self.policy else ""
        is_behind = any(each.standing and each.revision != held for each in sessions)
        sent: dict[str, Any] = {
            "now": time.time(),
            "revision": "" if is_behind else held,
            "events": events,
            "open": [session.key for session in sessions],
        }
        reply = self._post(sent | ({"facts": facts} if facts else {}))

        policy, standings = reply.get("policy") or self.policy, reply.get("sessions", {})
        if policy is None:
            raise Away("it sent no policy")
        with self._news:
            if self._is_closed:
                raise Away("this helper is ending")
            was_revoked, self.is_revoked, self.policy = self.is_revoked, False, policy
            self._offline, self._counted = 0, asked
            for session in self.sessions.going():
                if standing := standings.get(session.key):
                    with session.lock:
                        session.standing, session.revision = standing, policy["revision"]
                        self.sessions.save(session)
                if session.standing and (standing or session.key in sent["open"]):
                    session.confirmed = asked
            if "policy" in reply or was_revoked or self.trouble:
                self._save({"uplink policy": policy})
            if events:
                self.store.drop_up_to(min(reply["delivered"], events[-1]["number"]))
            if facts:
                self.facts = None
            self._answered, self.trouble, self._is_trying = asked, "", False
            # A backlog goes without a pause, unlike the events of the last moment.
            if reply["delivered"] and (rest := self.store.next_batch()):
                self._is_wanted |= rest[0]["at"] < sent["now"]
            self._news.notify_all()

    def _post(self, sent: dict[str, Any]) -> CheckedIn:
        try:
            response = self._http.post(
                self.url + CHECK_IN,
                content=json.dumps(sent),
                headers={"Content-Type": "application/json"},
            )
        except httpx2.HTTPError as error:
            raise Away(type(error).__name__) from None
        try:
            reply = response.json()
        except ValueError:
            reply = None
        match response.status_code, reply:
            case 200, {"delivered": int()}:
                return cast(CheckedIn, reply)
            # A proxy or a hotel's network can say 401 too, but not in our words.
            case 401, {"detail": str(detail)} if "agentsettings" in detail:
                raise Revoked(str(reply.get("suspension", "")))
        raise Away(f"the reply was not a check-in's, and had status {response.status_code}")

    def _save(self, values: dict[str, Any] | None = None) -> None:
        with self._news:
            contact = {
                "credential": self._credential,
                "is_revoked": self.is_revoked,
                "suspension": self.suspension,
                "offline": self._seconds_offline(),
                "counted": self._counted,
            }
            if not self._is_closed:
                self.store.write({"uplink": contact, **(values or {})})
            self._saved = Moment.now()
