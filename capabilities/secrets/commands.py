import click

from agentsettings.server.host import on_the_server

VARIABLE = "AGENTSETTINGS_ENCRYPTION_KEY"


@click.command("rotate-key")
def rotate_key() -> None:
    """Encrypt every secret under a new key. The server can keep running."""
    with on_the_server():
        from django.conf import settings

        from agentsettings.common import vault
        from capabilities.secrets import rotation

        if file := settings.ENCRYPTION_KEY_FILE:
            count = rotation.rotate_key_file(file)
            advice = f"Back up {file} again. A running server needs no restart."
        elif len(vault.keys()) > 1:
            count = rotation.reencrypt()
            advice = f"Now remove all but the first key from {VARIABLE}, on every node."
        else:
            raise click.ClickException(
                f"Set {VARIABLE} to NEW,OLD on every node and restart them. Then run this again."
            )
    click.echo(f"Secrets now under the new key: {count}. {advice}")
