"""`agentsettings audit`. The server filters and formats, so its output is the page's export."""

import sys

import click

COMMANDLINE = click.core.ParameterSource.COMMANDLINE


@click.group(invoke_without_command=True)
@click.option("--since", metavar="DAY", help="The first day in UTC, as 2026-03-01.")
@click.option("--until", metavar="DAY", help="The last day.")
@click.option("--project", help="A project's name.")
@click.option("--repository", help="A remote in any spelling, or owner/name.")
@click.option("--rule", help="The name of the rule that decided.")
@click.option("--outcome", help="Such as allowed, approved or denied.")
@click.option("--action", help="Such as tool.called.")
@click.option("--person", help="An address, or part of one.")
@click.option("--profile", type=int, help="A profile's id.")
@click.option("--run", type=int, help="A run's id.")
@click.option("--search", "q", metavar="WORDS", help="In the tool, command, arguments or reason.")
@click.option("--format", default="csv", show_default=True, type=click.Choice(["csv", "jsonl"]))
@click.pass_context
def audit(context: click.Context, /, **options: str | int | None) -> None:
    """Print every event of the audit log that matches, newest first.

    It needs a login with admin scope. Exits 1 if the download is cut short.
    """
    if command := context.invoked_subcommand:
        if any(context.get_parameter_source(name) is COMMANDLINE for name in options):
            raise click.UsageError(f"{command} checks the whole log, and takes no filter.")
        return
    from agentsettings.client.api import Api

    given = {name: value for name, value in options.items() if value is not None}
    for chunk in Api().stream("/audit/export", params=given):
        sys.stdout.buffer.write(chunk)
