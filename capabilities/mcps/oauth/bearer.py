"""A grant's access token, kept fresh. An ordinary call reads it from memory.

A provider may accept a refresh token only once. So a worker first takes a lease on the grant's
row, with a conditional update, and the others wait for what it stores. No lock is held meanwhile.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar
from weakref import WeakValueDictionary

from django.db import Error, connection, transaction
from django.db.models import Q
from django.utils import timezone

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.access import lock_workspace
from capabilities.mcps.client.channel import Failure
from capabilities.mcps.oauth import grants, protocol
from capabilities.mcps.oauth.protocol import Credentials
from capabilities.mcps.oauth.providers import scopes_in
from capabilities.mcps.oauth.web import TIMEOUT_SECONDS, SignInError, Site
from capabilities.models import Health, OAuthGrant

LEASE = timedelta(seconds=2 * TIMEOUT_SECONDS)
POLL_SECONDS = 0.1
SECONDS_BETWEEN_TRIES = 5
SECONDS_BETWEEN_REJECTIONS = 30
SECONDS_TO_STORE = 120
TOKENS_MASKED = 6
# The second is GitHub's spelling.
GRANT_IS_OVER = {"invalid_grant", "bad_refresh_token"}
CLIENT_IS_OVER = {"invalid_client", "unauthorized_client"}
PASSING = {"", "server_error", "temporarily_unavailable", "slow_down"}

Result = TypeVar("Result")

_bearers: WeakValueDictionary[tuple[int, datetime], "GrantBearer"] = WeakValueDictionary()
_lock = threading.Lock()


def bearer_of(grant: OAuthGrant, credentials: Credentials) -> "GrantBearer":
    """One for each grant in a process, so that whoever masks a reply knows the token in use."""
    with _lock:
        bearer = _bearers.setdefault((grant.pk, grant.created_at), GrantBearer(grant, credentials))
        bearer.adopt(credentials)
    return bearer


class GrantBearer:
    def __init__(self, grant: OAuthGrant, credentials: Credentials) -> None:
        self.grant_id: int = grant.pk
        self.secrets: tuple[str, ...] = ()
        self._credentials = credentials
        self._renewal: Future[None] | None = None
        self._next_try = 0.0

    def adopt(self, credentials: Credentials) -> None:
        if credentials.issued_at >= self._credentials.issued_at:
            self._use(credentials)

    async def token(self) -> str:
        if (held := self._credentials).is_due:
            try:
                await self._renewed(held, was_rejected=False)
            except Failure as failure:
                if held.has_expired or failure.health != Health.HEALTHY:
                    raise
        return self._credentials.access_token

    async def replace(self, rejected: str) -> bool:
        if (held := self._credentials).access_token == rejected:
            await self._renewed(held, was_rejected=True)
        return self._credentials.access_token != rejected

    async def note_refusal(self, scopes: str = "") -> None:
        await asyncio.wrap_future(_on_own_thread(lambda: _note_refusal(self.grant_id, scopes)))

    async def _renewed(self, held: Credentials, *, was_rejected: bool) -> None:
        """Calls share one renewal, and for a while its failure."""
        with _lock:
            renewal = self._renewal
            if renewal is None or (renewal.done() and time.monotonic() >= self._next_try):
                renewal = self._renewal = _on_own_thread(lambda: self._renew(held, was_rejected))
        await asyncio.wrap_future(renewal)

    def _renew(self, held: Credentials, was_rejected: bool) -> None:
        try:
            credentials = _newer_than(held, self.grant_id, was_rejected)
        except (Refusal, Error) as error:
            self._next_try = time.monotonic() + SECONDS_BETWEEN_TRIES
            # Providers have many names for a revoked grant. It is kept, in case this is not one.
            if isinstance(error, SignInError) and error.code not in PASSING:
                _note_refusal(self.grant_id)
                problem = f"needs a new sign-in: the last one could not be renewed. {error}"
                raise Failure(problem, Health.NEEDS_SIGN_IN, may_have_acted=False) from None
            why = error if isinstance(error, Refusal) else "The database did not answer."
            problem = f"was not called, since its sign-in could not be renewed. {why} Try again."
            raise Failure(problem, Health.HEALTHY, may_have_acted=False) from None
        if credentials is None:
            problem = "needs a new sign-in: the last one has expired or was revoked."
            raise Failure(problem, Health.NEEDS_SIGN_IN, may_have_acted=False)
        with _lock:
            self._use(credentials)

    def _use(self, credentials: Credentials) -> None:
        tokens = filter(None, (credentials.access_token, credentials.refresh_token, *self.secrets))
        self.secrets = tuple(dict.fromkeys(tokens))[:TOKENS_MASKED]
        self._credentials = credentials


def _note_refusal(grant_id: int, scopes: str = "") -> None:
    rows = OAuthGrant.objects.filter(pk=grant_id)
    with suppress(Error):
        noted = " ".join(rows.values_list("more_scopes", flat=True))
        rows.update(more_scopes=" ".join(scopes_in(f"{noted} {scopes}")), refused_at=timezone.now())


def _newer_than(held: Credentials, grant_id: int, was_rejected: bool) -> Credentials | None:
    """What another worker has stored, or else the result of a refresh. None if the grant is over.

    It is `held` again if a refresh could not help.
    """
    rows = OAuthGrant.objects.filter(pk=grant_id)
    deadline = timezone.now() + LEASE * 1.2
    while grant := rows.select_related("server").first():
        stored, now = Credentials.opened(grant.ciphertext), timezone.now()
        if not stored.is_due and (stored != held or not _may_help(stored)):
            return stored
        if not (grant.refreshing_until and grant.refreshing_until > now):
            is_free = Q(refreshing_until=None) | Q(refreshing_until__lte=now)
            grant.refreshing_until = now + LEASE
            unchanged = rows.filter(is_free, ciphertext=grant.ciphertext)
            if unchanged.update(refreshing_until=grant.refreshing_until):
                return _refresh(grant, stored, was_rejected)
        if now > deadline:
            raise SignInError("Another worker is still renewing it.")
        if connection.vendor == "postgresql":
            connection.close()  # Many grants may be waiting, and connections are few.
        time.sleep(POLL_SECONDS)
    return None


def _may_help(rejected: Credentials) -> bool:
    """Not if the server has just rejected the token before it, or every call would refresh."""
    is_new = time.time() - rejected.issued_at < SECONDS_BETWEEN_REJECTIONS
    return bool(rejected.refresh_token) and not (rejected.replaces_rejected and is_new)


def _refresh(grant: OAuthGrant, old: Credentials, was_rejected: bool) -> Credentials | None:
    """With the lease, which it gives back."""
    leased = OAuthGrant.objects.filter(pk=grant.pk, refreshing_until=grant.refreshing_until)
    try:
        site = Site.of(grant.server)
        if not old.refresh_token:
            raise SignInError("It has expired.", "invalid_grant")
        connection.close()
        new = replace(protocol.refresh(site, old), replaces_rejected=was_rejected)
    except Refusal as error:
        code = error.code if isinstance(error, SignInError) else ""
        # An admin can mend a given client's secret. Nobody can mend a client that we registered.
        is_given = "client_id" in grant.server.config.get("oauth", {})
        is_over = code in GRANT_IS_OVER or (code in CLIENT_IS_OVER and not is_given)
        if is_over and grants.lapse(grant, leased, str(error)):
            return None
        leased.update(refreshing_until=None)
        raise
    if _store(grant, new):
        return new
    protocol.revoke(site, new)  # It was disconnected meanwhile.
    return None


def _store(grant: OAuthGrant, new: Credentials) -> bool:
    """It outwaits a database that is down, since this process has the only copy."""
    deadline = time.monotonic() + SECONDS_TO_STORE
    while True:
        try:
            with transaction.atomic():
                with suppress(Refusal):  # Or a rotation of the key could put the old tokens back.
                    lock_workspace(grant.workspace_id)
                rows = OAuthGrant.objects.filter(pk=grant.pk)
                return bool(rows.update(ciphertext=new.sealed(), refreshing_until=None))
        except Error:
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(1)


def _on_own_thread(work: Callable[[], Result]) -> Future[Result]:
    """Not one of a pool's, which a slow provider could use up. A stopping worker waits for it."""
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()  # So that no caller can cancel it.

    def run() -> None:
        try:
            try:
                result = work()
            finally:
                connection.close()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    threading.Thread(target=run, name="oauth-refresh", daemon=False).start()
    return outcome
