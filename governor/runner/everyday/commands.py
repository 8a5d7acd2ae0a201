"""The subcommands for a person's own clients. Each imports what it needs, so help is instant."""

from pathlib import Path

import click

from governor.runner.everyday.clients import NAMES

clients = click.argument("names", metavar="[CLIENT]...", nargs=-1, type=click.Choice(NAMES))
CONNECT_HELP = f"""Put the clients that you start yourself under your profile.

CLIENT is {", ".join(NAMES[:-1])} or {NAMES[-1]}. With none, it connects all that it finds.

If a settings file cannot be parsed or is read-only, it names the file and changes nothing. To
change server or person, log in again and run it once more.
"""


@click.command(help=CONNECT_HELP)
@clients
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option(
    "--only-projects/--everywhere",
    default=None,
    help="Whether to leave alone the checkouts that match no project. It is remembered.",
)
@click.option(
    "--managed",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Only write the files that a device manager installs, into this folder.",
)
def connect(
    names: tuple[str, ...], dry_run: bool, only_projects: bool | None, managed: Path | None
) -> None:
    from governor.runner.everyday.setup import connecting
    from governor.runner.everyday.setup.managed import write_managed

    if managed is None:
        connecting.connect(set(names), dry_run=dry_run, only_projects=only_projects)
    elif only_projects:
        raise click.UsageError("Managed settings hold in every folder. Leave out --only-projects.")
    else:
        write_managed(managed, [name for name in NAMES if name in (names or NAMES)], dry_run)


@click.command()
@clients
@click.option("--discard-events", is_flag=True, help="Give up audit events that cannot be sent.")
def disconnect(names: tuple[str, ...], discard_events: bool) -> None:
    """Undo `connect` for these clients, or for the whole machine.

    Each file gets back the same bytes. If one has changed since, only our entries are taken out.

    With the last client, it delivers the waiting audit events and ends the machine's credential. If
    the server is away, it keeps both and exits 1, so run it again later.
    """
    from governor.runner.everyday.setup import connecting

    connecting.disconnect(set(names), discard_events=discard_events)


@click.command()
def doctor() -> None:
    """Say what is and is not enforced here, and how to mend it. Exits 1 on a problem."""
    from governor.runner.everyday.setup.doctor import examine

    if not examine(Path.cwd()):
        raise SystemExit(1)
