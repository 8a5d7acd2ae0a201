"""Answering a page's poll without Django, while its answer is still "nothing new".

Django takes a thread, a connection and several queries for each request. So once it has answered a
poll with 204, the same poll gets 204 again for as long as one query shows that nothing has changed.
Any other answer, and so anything that a person reads, always comes from Django.
"""

import hashlib
import random
import re
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.common.errors import Unavailable
from agentsettings.workspaces.models import AuditEvent, Membership, Workspace
from governor.gateway.database import Database, statement
from governor.inbox.models import Decision
from governor.runs.models import OutputLine, Run

POLLED = re.compile(
    r"/w/(?P<workspace>[\w-]+)/(inbox|inbox/count|runs/(?P<run>\d{1,18}))", re.ASCII
)
POLLERS = {"inbox-count", "inbox-poll", "run-poll"}
# Django is asked again within this long, for what the query cannot see: a new password, say, or a
# runner that has gone silent.
TRUSTED_SECONDS = 60
MAX_REMEMBERED = 10_000
# No row if the browser is signed out. Ids only grow, so a count and a sum tell two sets apart.
STATE = statement(
    """
    WITH RECURSIVE family (id) AS (
        SELECT {run.id} FROM {run.table} WHERE {run.id} = %(run)s
        UNION ALL
        SELECT r.{run.id} FROM {run.table} r JOIN family ON r.{run.parent} = family.id
    )
    SELECT
        w.{workspace.revision},
        (SELECT COUNT(*) || ' ' || SUM({member.id}) FROM {member.table}
         WHERE {member.content_object} = w.{workspace.id}),
        (SELECT COUNT(*) || ' ' || SUM({decision.id}) FROM {decision.table}
         WHERE {decision.workspace} = w.{workspace.id} AND {decision.status} = 'pending'
         AND ({decision.expires_at} IS NULL OR {decision.expires_at} > %(now)s)),
        (SELECT {run.status} || ({run.input_tokens} IS NULL) || ({run.cost_usd} IS NULL)
         || COALESCE({run.last_event_number}, 0) || ' ' || COALESCE({run.turns}, 0)
         FROM {run.table} WHERE {run.id} = %(run)s),
        (SELECT MAX({line.number}) FROM {line.table} WHERE {line.run} = %(run)s),
        (SELECT MAX(
            (SELECT MAX({event.id}) FROM {event.table} WHERE {event.run_id} = family.id)
         ) FROM family)
    FROM {workspace.table} w, {session.table} s
    WHERE w.{workspace.slug} = %(workspace)s
    AND s.{session.session_key} = %(session)s AND s.{session.expire_date} > %(now)s
    """,
    decision=Decision,
    event=AuditEvent,
    line=OutputLine,
    member=Membership,
    run=Run,
    session=Session,
    workspace=Workspace,
)
NOTHING_NEW = Response(status_code=204, headers={"Cache-Control": "no-store"})

State = tuple[object, ...]


class Poll(NamedTuple):
    session: str
    workspace: str
    run: int


class Answered(NamedTuple):
    state: State
    trusted_until: float


def with_idle_polls_answered(django: ASGIApp, database: Database) -> ASGIApp:
    remembered: dict[bytes, Answered] = {}

    def remember(request: bytes, state: State) -> None:
        remembered.pop(request, None)
        # At random, so that tabs which were told of a change together do not come back together.
        trusted_for = random.uniform(0.5, 1) * TRUSTED_SECONDS
        remembered[request] = Answered(state, monotonic() + trusted_for)
        oldest = next(iter(remembered))
        if len(remembered) > MAX_REMEMBERED or remembered[oldest].trusted_until < monotonic():
            del remembered[oldest]

    async def answering(scope: Scope, receive: Receive, send: Send) -> None:
        state = None
        if poll := _poll_in(scope):
            with suppress(Unavailable):  # Django words the outage.
                state = await database(_state_for, poll)
        if state is None:
            await django(scope, receive, send)
            return
        sent = repr([scope["path"], scope["query_string"], sorted(scope["headers"])])
        request = hashlib.sha256(sent.encode()).digest()
        last = remembered.get(request)
        if last and last.state == state and monotonic() < last.trusted_until:
            await NOTHING_NEW(scope, receive, send)
            return

        async def send_and_remember(message: Message) -> None:
            # The state was read first, so a change that Django missed still outdates this.
            if message.get("status") == NOTHING_NEW.status_code:
                remember(request, state)
            await send(message)

        await django(scope, receive, send_and_remember)

    return answering


def _poll_in(scope: Scope) -> Poll | None:
    if scope.get("method") != "GET" or not (address := POLLED.fullmatch(scope["path"])):
        return None
    request = Request(scope)
    session = request.cookies.get(settings.SESSION_COOKIE_NAME, "")
    if request.headers.get("HX-Trigger") not in POLLERS or not session.isalnum():
        return None
    return Poll(session, address["workspace"], int(address["run"] or 0))


def _state_for(poll: Poll) -> State | None:
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        cursor.execute(STATE, poll._asdict() | {"now": now})
        state: State | None = cursor.fetchone()
    return state
