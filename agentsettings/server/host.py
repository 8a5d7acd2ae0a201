"""What the commands on the server's host share. Django loads late, so that help is instant."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import click

from agentsettings.common.processes import end_with_parent


@contextmanager
def on_the_server(*, migrated: bool = True) -> Iterator[None]:
    """Loads Django, so that models can be imported inside, and prints errors as messages."""
    import django
    from django.core.exceptions import ImproperlyConfigured, ValidationError
    from django.db import OperationalError, connections

    from agentsettings.common.errors import Refusal, explain

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentsettings.settings")
    try:
        django.setup()
        if migrated:
            migrate_in_a_child()
        try:
            yield
        finally:
            connections.close_all()
    except (ImproperlyConfigured, OSError) as error:
        raise click.ClickException(str(error)) from None
    except (Refusal, ValidationError) as error:
        raise click.ClickException(explain(error)) from None
    except OperationalError as error:
        raise click.ClickException(f"The database cannot be used: {error}") from None


def migrate_in_a_child() -> None:
    """Migrating takes much memory, which this process would never give back."""
    with ProcessPoolExecutor(1, initializer=end_with_parent) as child:
        child.submit(_migrate).result()


def _migrate() -> None:
    from agentsettings.server.migrating import migrate

    migrate()
