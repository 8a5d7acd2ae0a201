"""Gives each request an id, counts and times it, and logs it if that is asked for."""

import logging
import secrets
import time

from django.conf import settings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.operations import logs, metrics

NO_REPLY = 499  # What nginx logs when the client leaves first.

logger = logging.getLogger("agentsettings.requests")


def observed(application: ASGIApp, route: str | None = None) -> ASGIApp:
    """Without a `route`, it is looked up among Django's."""

    async def observing(scope: Scope, receive: Receive, send: Send) -> None:
        started, status, identity = time.perf_counter(), NO_REPLY, secrets.token_hex(8)
        logs.request_id.set(identity)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [*message.get("headers", []), (b"x-request-id", identity.encode())]
                message = {**message, "headers": headers}
            await send(message)

        try:
            await application(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            name, seconds = route or logs.route_of(scope["path"]), time.perf_counter() - started
            metrics.REQUESTS.labels(name, status).inc()
            metrics.REQUEST_SECONDS.labels(name).observe(seconds)
            if settings.ACCESS_LOG:
                facts = {"method": scope["method"], "route": name, "status": status}
                logger.info(
                    "%s %s %s", *facts.values(), extra=facts | {"ms": round(seconds * 1000, 1)}
                )

    return observing
