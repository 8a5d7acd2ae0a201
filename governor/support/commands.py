"""`agentsettings support`."""

import os

import click

from agentsettings.server.host import on_the_server


@click.group()
def support() -> None:
    """Choose who may use the support admin, at /admin/."""


@support.command()
@click.argument("email")
def add(email: str) -> None:
    """Put a person in the Support group.

    If they have no account, one is created with the password in AGENTSETTINGS_PASSWORD.
    """
    with on_the_server():
        from governor.support.staff import staff_add

        user = staff_add(email, os.environ.get("AGENTSETTINGS_PASSWORD", ""))
        click.echo(f"{user} is support staff, and can sign in at /admin/.")


@support.command()
@click.argument("email")
def remove(email: str) -> None:
    """Take the support admin from a person. Their account and workspaces stay."""
    with on_the_server():
        from governor.support.staff import staff_remove

        click.echo(f"{staff_remove(email)} is no longer support staff.")


@support.command("list")
def list_() -> None:
    """Print the address of each member of staff."""
    with on_the_server():
        from governor.support.staff import everyone

        for user in everyone():
            click.echo(user.email)
