"""`backup` and `restore`, as they speak to whoever runs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from agentsettings.server.host import on_the_server


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Write the whole deployment, secrets included, to FILE. The server can keep running.

    FILE appears whole or not at all, and an existing one is never replaced. If the command is
    killed, delete the hidden .partial file that it leaves.
    """
    with _on_the_database(f"Cannot write {file}"):
        from agentsettings.backup.saving import save

        manifest = save(file)
    click.echo(f"Backed up {manifest.rows:,} rows to {file}.")
    click.echo("Anyone who can read that file can read every secret. Keep it as you would a key.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--keep-pending",
    is_flag=True,
    help="Cancel no runs. Only for a move, where the server has been stopped since the backup.",
)
def restore(file: Path, keep_pending: bool) -> None:
    """Load the backup FILE into an empty database, SQLite or PostgreSQL.

    Stop the server first. The restore is one transaction, so one that fails changes nothing. A file
    that is damaged, or from a newer release, is refused.

    Unfinished runs are cancelled, and unsent notifications are dropped. Schedules that have since
    come due wait for their next time. Everyone must sign in again.
    """
    with _on_the_database(f"Cannot read {file}"):
        from agentsettings.backup import restoring

        manifest, altered = restoring.restore(file, keep_pending=keep_pending)
    click.echo(f"Restored {manifest.rows:,} rows, as of {manifest.created_at}.")
    for column, count in altered.items():
        click.echo(f"Characters that PostgreSQL cannot store became ? in {column}. Rows: {count}.")
    if not keep_pending:
        click.echo("Queued and running runs were cancelled, and everyone must sign in again.")


@contextmanager
def _on_the_database(file_trouble: str) -> Iterator[None]:
    from django.db import Error

    with on_the_server(migrated=False):
        try:
            yield
        except OSError as error:
            raise click.ClickException(f"{file_trouble}: {error.strerror}.") from None
        except Error as error:
            raise click.ClickException(f"Nothing was changed. The database says: {error}") from None
