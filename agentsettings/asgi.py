"""Django, with the MCP gateway, machines' check-in and the metrics beside it."""

import asyncio
import gc
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import cast

from django.conf import settings
from django.core.asgi import get_asgi_application
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsettings.common.processes import end_with_parent
from agentsettings.server import metrics, shutdown, tuning
from agentsettings.server.sweep import sweep_forever
from agentsettings.web.limits import with_bounded_rate
from agentsettings.web.refusals import refuse_unread


def create_application() -> ASGIApp:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentsettings.settings")
    django = cast(ASGIApp, get_asgi_application())

    # These import models, so Django must be set up first.
    from agentsettings.server.worker import working
    from governor.configuration.uploads import with_bounded_uploads
    from governor.gateway.endpoint import Gateway
    from governor.gauges import Gauges
    from governor.housekeeping import JOBS
    from governor.machines.endpoint import Endpoint
    from governor.polls import with_idle_polls_answered
    from governor.protocol.machines import CHECK_IN

    gateway = Gateway()
    django = with_idle_polls_answered(django, gateway.database)
    django = with_bounded_uploads(django, gateway.database)
    django = with_bounded_rate(django, settings.REQUESTS_PER_MINUTE, refuse_unread)
    django = metrics.observed(django)
    mcp = metrics.observed(gateway.within_limits(), "/mcp")
    beside = {"/mcp": mcp, "/mcp/": mcp, "/metrics": metrics.endpoint(Gauges())}
    beside[CHECK_IN] = metrics.observed(Endpoint(gateway.database).within_limits(), CHECK_IN)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with gateway.running(), working(), asyncio.TaskGroup() as tasks:
            sweeper = tasks.create_task(sweep_forever(JOBS))
            yield
            sweeper.cancel()

    lifespan_handler = Router(lifespan=lifespan)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await lifespan_handler(scope, receive, send)
        else:
            await beside.get(scope["path"], django)(scope, receive, send)

    return application


def create_worker() -> ASGIApp:
    """The application, for a process that does nothing else."""
    tuning.tune()
    application = create_application()
    shutdown.watch_signals()
    end_with_parent()
    # What is loaded by now lasts as long as the process, so the collector need not keep walking it.
    gc.collect()
    gc.freeze()
    return application
