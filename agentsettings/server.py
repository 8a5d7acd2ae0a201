"""The commands that run on the server's host, against its database."""

import os
import socket
from concurrent.futures import ProcessPoolExecutor

import click
import django
import uvicorn
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import OperationalError, connections
from django.urls import reverse

from agentsettings.errors import Refusal, explain
from agentsettings.migrating import migrate
from agentsettings.operations import metrics, shutdown
from agentsettings.processes import end_with_parent

BOOTSTRAP_TOKEN_DAYS = 365


def prepare() -> None:
    """Loads Django and brings the database up to date. Models can be imported after this."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentsettings.settings")
    try:
        django.setup()
        # In another process, because Python would keep the memory that migrating takes.
        with ProcessPoolExecutor(1, initializer=end_with_parent) as child:
            child.submit(migrate).result()
    except (ImproperlyConfigured, OSError) as error:
        raise click.ClickException(str(error)) from None
    except OperationalError as error:
        raise click.ClickException(f"The database cannot be used: {error}") from None


def serve(host: str, port: int, workers: int) -> None:
    os.environ["AGENTSETTINGS_DEBUG"] = "false"
    prepare()
    from agentsettings.workspaces.services.accounts import setup_secret

    _require_free_port(host, port)
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    url = settings.PUBLIC_URL or f"http://{name}:{port}"
    click.echo(f"Agent Settings is at {url}, with its data in {settings.HOME}")
    if not settings.PUBLIC_URL and host not in {"127.0.0.1", "localhost", "::1"}:
        click.echo("Set AGENTSETTINGS_PUBLIC_URL to the address that other machines will use.")
    if secret := setup_secret():
        click.echo(f"Create the first owner: {url}{reverse('setup', args=[secret])}")
    connections.close_all()
    with metrics.shared_among(workers):
        uvicorn.run(
            "agentsettings.asgi:create_worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            forwarded_allow_ips=settings.PROXIES,
            lifespan="on",
            http="agentsettings.web.sizes:BoundedHeadProtocol",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=shutdown.GRACE_SECONDS,
        )


def bootstrap(email: str, password: str, workspace: str, role: str) -> dict[str, str]:
    prepare()
    from agentsettings.workspaces.models import Role, Scope
    from agentsettings.workspaces.services.accounts import deployment_bootstrap
    from agentsettings.workspaces.services.tokens import token_create

    try:
        actor = deployment_bootstrap(
            email=email, password=password, workspace_name=workspace, role=Role(role)
        )
    except ValidationError as error:
        raise click.ClickException(explain(error)) from None
    token = token_create(actor, name="bootstrap", scope=Scope.ADMIN, days=BOOTSTRAP_TOKEN_DAYS)
    return {"workspace": actor.workspace.slug, "token": token}


def reset_link(email: str) -> str:
    prepare()
    from agentsettings.workspaces.services.passwords import reset_path_for

    try:
        path = reset_path_for(email)
    except Refusal as error:
        raise click.ClickException(str(error)) from None
    if not settings.PUBLIC_URL:
        click.echo("AGENTSETTINGS_PUBLIC_URL is not set, so check the host and port.", err=True)
    return (settings.PUBLIC_URL or "http://127.0.0.1:8000") + path


def rotate_key() -> str:
    prepare()
    from capabilities import vault
    from capabilities.secrets import rotation

    variable = "AGENTSETTINGS_ENCRYPTION_KEY"
    try:
        if file := settings.ENCRYPTION_KEY_FILE:
            count = rotation.rotate_key_file(file)
            advice = f"Back up {file} again. A running server needs no restart."
        elif len(vault.keys()) > 1:
            count = rotation.reencrypt()
            advice = f"Now remove all but the first key from {variable}, on every node."
        else:
            raise click.ClickException(
                f"Set {variable} to NEW,OLD on every node and restart them. Then run this again."
            )
    except (Refusal, OSError) as error:
        raise click.ClickException(str(error)) from None
    return f"Secrets now under the new key: {count}. {advice}"


def _require_free_port(host: str, port: int) -> None:
    """Fails before the address is announced, rather than after."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise click.ClickException(f"Cannot listen on {host}:{port}: {error.strerror}") from None
