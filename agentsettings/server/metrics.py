"""Giving each request an id, counting and timing it, and serving the totals at `/metrics`."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import prometheus_client as prometheus
from django.conf import settings
from django.db import connections
from django.utils.crypto import constant_time_compare
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import request_response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsettings.server import logs

DIRECTORY_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
NO_REPLY = 499  # What nginx logs when the client leaves first.

prometheus.disable_created_metrics()
REGISTRY = prometheus.CollectorRegistry()
REQUESTS = prometheus.Counter(
    "agentsettings_requests", "Requests answered.", ["route", "status"], registry=REGISTRY
)
REQUEST_SECONDS = prometheus.Histogram(
    "agentsettings_request_seconds",
    "Time from a request's headers to the end of its reply.",
    ["route"],
    buckets=(0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=REGISTRY,
)

logger = logging.getLogger("agentsettings.requests")


def observed(application: ASGIApp, route: str | None = None) -> ASGIApp:
    """Counts each request under `route`, or else under the Django route that it matches."""

    async def observing(scope: Scope, receive: Receive, send: Send) -> None:
        started, status, request_id = time.perf_counter(), NO_REPLY, secrets.token_hex(8)
        logs.request_id.set(request_id)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [*message.get("headers", []), (b"x-request-id", request_id.encode())]
                message = {**message, "headers": headers}
            await send(message)

        try:
            await application(scope, receive, send_with_id)
        except Exception:
            status = 500
            raise
        finally:
            name, seconds = route or logs.route_of(scope["path"]), time.perf_counter() - started
            REQUESTS.labels(name, status).inc()
            REQUEST_SECONDS.labels(name).observe(seconds)
            if settings.ACCESS_LOG:
                facts = {"method": scope["method"], "route": name, "status": status}
                logger.info(
                    "%s %s %s", *facts.values(), extra=facts | {"ms": round(seconds * 1000, 1)}
                )

    return observing


def endpoint(gauges: Collector) -> ASGIApp:
    """Served outside Django, whose host check would refuse a scrape of a node's own address."""

    def exposition() -> bytes:
        counts = MultiProcessCollector(None) if DIRECTORY_VARIABLE in os.environ else REGISTRY
        try:
            return prometheus.generate_latest(counts) + prometheus.generate_latest(gauges)
        finally:
            connections.close_all()

    async def scrape(request: Request) -> Response:
        if not settings.METRICS_TOKEN:
            return PlainTextResponse("Set AGENTSETTINGS_METRICS_TOKEN to serve metrics.", 404)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not constant_time_compare(token, settings.METRICS_TOKEN):
            advice = "Send the metrics token as 'Authorization: Bearer <token>'."
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        body = await asyncio.to_thread(exposition)
        return Response(body, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)

    return request_response(scrape)


@contextmanager
def shared_among(workers: int) -> Iterator[None]:
    """Workers started inside this add their counts together, whichever one is scraped."""
    if workers == 1 or not settings.METRICS_TOKEN:
        yield
        return
    # The files are memory-mapped, so on a full disk a count would crash its worker.
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with TemporaryDirectory(prefix="agentsettings-metrics-", dir=in_memory) as directory:
        os.environ[DIRECTORY_VARIABLE] = directory
        yield
