"""The `agentsettings` command. Each subcommand imports what it needs, so that help is instant."""

import json
from pathlib import Path
from typing import BinaryIO

import click

from agentsettings.backup import commands as backups
from agentsettings.client import applying
from agentsettings.client.audit import audit
from agentsettings.client.usage import usage
from agentsettings.client.verifying import verify
from agentsettings.common.characters import printable
from agentsettings.server import accounts
from capabilities.secrets.commands import rotate_key
from governor.runner import commands as runner
from governor.runner.everyday import commands as everyday
from governor.support.commands import support


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agentsettings")
def main() -> None:
    """Define how your team's AI coding agents may work, and enforce it."""


main.add_command(applying.apply)
main.add_command(applying.plan)
main.add_command(audit)
audit.add_command(verify)
main.add_command(backups.backup)
main.add_command(backups.restore)
main.add_command(accounts.allow_passwords)
main.add_command(accounts.bootstrap)
main.add_command(accounts.reset_password)
main.add_command(accounts.reset_second_factor)
main.add_command(rotate_key)
main.add_command(everyday.connect)
main.add_command(everyday.disconnect)
main.add_command(everyday.doctor)
main.add_command(runner.rate)
main.add_command(runner.run)
main.add_command(runner.resume)
main.add_command(runner.runner)
main.add_command(support)
main.add_command(usage)


@main.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@click.option("--workers", default=1, show_default=True, type=click.IntRange(min=1))
def serve(host: str, port: int, workers: int) -> None:
    """Migrate the database, then serve the app and the MCP gateway."""
    from agentsettings.server import serving

    serving.serve(host, port, workers)


@main.command()
@click.argument("url")
@click.option(
    "--scope", default="run", show_default=True, type=click.Choice(["read", "run", "admin"])
)
@click.option("--no-browser", is_flag=True, help="Print the link, and do not open it.")
def login(url: str, scope: str, no_browser: bool) -> None:
    """Save an API token for the server at URL, once you confirm in the browser.

    The token lasts 90 days. It is kept in login.json in your data directory, which only you can
    read. AGENTSETTINGS_URL and AGENTSETTINGS_TOKEN outrank it.
    """
    from agentsettings.client.login import log_in

    log_in(url, scope, open_browser=not no_browser)


@main.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Report what would happen, and change nothing.")
@click.option("--keep-callable", is_flag=True, help="Let profiles delegate to imported subagents.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def import_(paths: tuple[Path, ...], dry_run: bool, keep_callable: bool, as_json: bool) -> None:
    """Import files, folders or zips into the token's workspace.

    Give it a whole checkout, and it finds the agents, skills, MCP servers, instruction files and
    Claude Code permissions there. Nothing else is uploaded. It exits 1 if an item fails.
    """
    from agentsettings.client import importing

    items = importing.upload(paths, dry_run=dry_run, keep_callable=keep_callable)
    click.echo(json.dumps({"items": items}) if as_json else importing.describe(items, dry_run))
    if any(item["status"] == "failed" for item in items):
        raise SystemExit(1)


@main.command()
@click.argument("slug", required=False)
@click.option(
    "--format",
    "format_",
    default="native",
    show_default=True,
    type=click.Choice(["native", "claude-agent", "llms", "tauritavern", "supi"]),
)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
def export(slug: str | None, format_: str, out: Path) -> None:
    """Write the profile SLUG, or the whole workspace, as files in a folder.

    Files of the same name are overwritten. A native export of the whole workspace also removes the
    files of things that the workspace does not have, even ones that you have yet to apply. Other
    files stay.
    """
    from agentsettings.client import files

    click.echo(files.download(slug, format_, out))


@main.group()
def rules() -> None:
    """Work with the workspace's rules."""


@rules.command("test")
@click.argument("file", type=click.File("rb"))
def test_rules(file: BinaryIO) -> None:
    """Check that each call in FILE gets the verdict it expects. Nothing is run.

    FILE is a YAML list of {profile, tool, arguments, expect}. A case can also have a project, a
    name, and the rule that must decide it. Exits 1 on a difference, and 2 if FILE cannot be read.
    """
    from agentsettings.client.rule_tests import run_tests
    from agentsettings.common.yaml_lists import MAX_BYTES

    if not run_tests(file.read(MAX_BYTES + 1)):
        raise SystemExit(1)


@main.command()
@click.argument("words", metavar="[REASON]", nargs=-1)
@click.option("--reason", help="The same, as an option.")
def pause(words: tuple[str, ...], reason: str | None) -> None:
    """Refuse every call and launch in the workspace, and stop its headless runs."""
    from agentsettings.client.api import Api

    workspace = Api().post("/workspace/pause", json={"reason": " ".join([reason or "", *words])})
    click.echo(printable(f"{workspace['name']} is paused: {workspace['pause_reason']}"))


@main.command()
def unpause() -> None:
    """Lift the pause. Queued runs start, and connected clients go on with the same tokens."""
    from agentsettings.client.api import Api

    click.echo(printable(f"{Api().post('/workspace/unpause')['name']} is not paused."))
