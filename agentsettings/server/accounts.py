"""The operator's ways to let someone in."""

import json
import os

import click

from agentsettings.common.characters import printable
from agentsettings.server.host import on_the_server

BOOTSTRAP_TOKEN_DAYS = 365


@click.command()
@click.option("--email", required=True)
@click.option("--workspace", required=True, metavar="NAME")
@click.option("--role", default="owner", type=click.Choice(["owner", "admin", "member"]))
def bootstrap(email: str, workspace: str, role: str) -> None:
    """Create whichever of a user, workspace and membership is missing, and print an API token.

    It prints JSON with `workspace` and `token`. The token has admin scope, and lasts a year.

    A new user's password comes from AGENTSETTINGS_PASSWORD. That must also match if the account
    exists and its address is unverified.
    """
    with on_the_server():
        from agentsettings.workspaces.models import Role, Scope
        from agentsettings.workspaces.services.accounts import deployment_bootstrap
        from agentsettings.workspaces.services.tokens import token_create

        password = os.environ.get("AGENTSETTINGS_PASSWORD", "")
        actor = deployment_bootstrap(
            email=email, password=password, workspace_name=workspace, role=Role(role)
        )
        token = token_create(actor, name="bootstrap", scope=Scope.ADMIN, days=BOOTSTRAP_TOKEN_DAYS)
    click.echo(json.dumps({"workspace": actor.workspace.slug, "token": token}))


@click.command("reset-password")
@click.argument("email")
def reset_password(email: str) -> None:
    """Print a link where the person with this EMAIL can choose a new password.

    The link works once, for a day. Using it lifts the lock that wrong passwords cause, and unlinks
    single sign-on. A second factor stays on.
    """
    with on_the_server():
        from django.conf import settings

        from agentsettings.workspaces.services.accounts import reset_path_for

        path = reset_path_for(email)
    if not settings.PUBLIC_URL:
        click.echo("AGENTSETTINGS_PUBLIC_URL is not set, so check the host and port.", err=True)
    click.echo((settings.PUBLIC_URL or "http://127.0.0.1:8000") + path)


@click.command("reset-second-factor")
@click.argument("email")
def reset_second_factor(email: str) -> None:
    """Remove the second factor of the person with this EMAIL, so that they can add a new one."""
    with on_the_server():
        from agentsettings.workspaces.services.factors import factor_reset

        user = factor_reset(email)
    click.echo(f"{user} now signs in with their password alone.")


@click.command("allow-passwords")
@click.argument("slug")
def allow_passwords(slug: str) -> None:
    """Stop requiring single sign-on in the workspace SLUG. Passwords then need a second factor."""
    with on_the_server():
        from agentsettings.workspaces.services.sign_in import sign_in_allow_passwords

        workspace = sign_in_allow_passwords(slug)
    click.echo(
        f"{printable(workspace.name)} now allows a password with a second factor. To give someone "
        "a password, run `agentsettings reset-password EMAIL`.\n"
        "The provider's word no longer counts there, so remove any member who has left."
    )
