"""`/check-in`. It is served beside Django, since each machine calls it every few seconds."""

import asyncio
from weakref import WeakValueDictionary

from django.conf import settings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsettings.common.errors import Refusal
from agentsettings.web.limits import with_bounded_body, with_bounded_rate
from agentsettings.workspaces.access import Barred
from governor.gateway.database import Database
from governor.machines.check_ins import CheckIns, Revoked
from governor.protocol.machines import MAX_CHECK_IN_BYTES

SUSPENDED = "This machine is suspended. `agentsettings doctor` says why."


class Endpoint:
    def __init__(self, database: Database) -> None:
        self.database, self.check_ins = database, CheckIns()
        # The threads are the gateway's, and a crowd of machines must not keep a tool call from one.
        self._turn = asyncio.Lock()
        # A machine has one place in that queue, however many check-ins it sends at once.
        self._places: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def within_limits(self) -> ASGIApp:
        bounded = with_bounded_body(self._serve, lambda _: MAX_CHECK_IN_BYTES, _refuse)
        return with_bounded_rate(bounded, settings.REQUESTS_PER_MINUTE, _refuse)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except Refusal as refusal:
            response = _refuse(scope, refusal)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if request.method != "POST":
            return JSONResponse({"detail": "Use POST."}, 405, {"Allow": "POST"})
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Revoked
        body, credential = await request.body(), credential.strip()
        async with self._places.setdefault(credential, asyncio.Lock()), self._turn:
            reply = await self.database(self.check_ins.answer, credential, body)
        return Response(reply, media_type="application/json")


def _refuse(scope: Scope, refusal: Refusal) -> Response:
    status, body = refusal.status, {"detail": str(refusal)}
    if isinstance(refusal, Barred):  # It must stop at once, as a revoked machine does.
        status, body = Revoked.status, {"detail": SUSPENDED, "suspension": str(refusal)}
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(body, status, headers)
