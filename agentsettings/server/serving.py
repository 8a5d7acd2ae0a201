"""`agentsettings serve`."""

import os
import socket

import click
import uvicorn
from django.conf import settings
from django.urls import reverse

from agentsettings.server import metrics, shutdown, tuning
from agentsettings.server.host import on_the_server


def serve(host: str, port: int, workers: int) -> None:
    os.environ["AGENTSETTINGS_DEBUG"] = "false"
    tuning.tune()
    with on_the_server():
        from agentsettings.workspaces.services.accounts import setup_secret

        secret = setup_secret()

    _require_free_port(host, port)
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    url = settings.PUBLIC_URL or f"http://{name}:{port}"
    click.echo(f"Agent Settings is at {url}, with its data in {settings.HOME}")
    if not settings.PUBLIC_URL and host not in {"127.0.0.1", "localhost", "::1"}:
        click.echo("Set AGENTSETTINGS_PUBLIC_URL to the address that other machines will use.")
    if secret:
        click.echo(f"Create the first owner: {url}{reverse('setup', args=[secret])}")
    with metrics.shared_among(workers):
        uvicorn.run(
            "agentsettings.asgi:create_worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            forwarded_allow_ips=settings.PROXIES,
            lifespan="on",
            http="agentsettings.web.limits:BoundedHeadProtocol",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=shutdown.GRACE_SECONDS,
        )


def _require_free_port(host: str, port: int) -> None:
    """Fails before the address is announced, rather than after."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}") from None
