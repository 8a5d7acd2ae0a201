"""`agentsettings plan` and `apply`. The server reads the files, and works out what they change."""

import json
from pathlib import Path
from typing import Any

import click

from agentsettings.client import plans

directory = click.argument(
    "root", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
prune = click.option(
    "--prune", is_flag=True, help="Delete what has no file in DIR. Built-in things are reset."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
markdown = click.option("--markdown", is_flag=True, help="Print the report for a pull request.")


@click.command()
@directory
@prune
@as_json
@markdown
def plan(root: Path, prune: bool, as_json: bool, markdown: bool) -> None:
    """Show what applying the files in DIR would change, and what would widen access.

    Nothing is changed. Exits 1 if a file could not be applied. An admin's token or a service token
    is needed, and read scope is enough.
    """
    from agentsettings.client.folders import send

    _require_one_form(as_json, markdown)
    report = send("/plan", root, prune=prune)
    _show(report, as_json, markdown)
    if report["errors"]:
        raise SystemExit(1)


@click.command()
@directory
@prune
@click.option("--allow-widening", is_flag=True, help="Go ahead even if access widens.")
@click.option("--force", is_flag=True, help="Go ahead even if something would be lost.")
@click.option("--commit", metavar="SHA", help="The commit to record, if not the one DIR is at.")
@as_json
@markdown
def apply(root: Path, commit: str | None, as_json: bool, markdown: bool, **options: bool) -> None:
    """Make the workspace match the files in DIR, all of them or none.

    Exits 1, having changed nothing, if anything could not be applied.

    Changing a name or slug in a file makes a new thing, and --prune deletes the old one with its
    history. Runs and the audit log always stay.

    --force is needed to overwrite a change that was made in the browser. It is also needed to prune
    most of the workspace, or something that holds people's own things, such as a project's backlog.
    """
    from agentsettings.client.folders import commit_of, send

    _require_one_form(as_json, markdown)
    report = send("/apply", root, commit=commit or commit_of(root), **options)
    _show(report, as_json, markdown)
    if report["status"] == "refused":
        raise SystemExit(1)


def _require_one_form(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise click.UsageError("Choose --json or --markdown, not both.")


def _show(report: dict[str, Any], as_json: bool, markdown: bool) -> None:
    if as_json:
        click.echo(json.dumps(report))
    else:
        click.echo(plans.as_markdown(report) if markdown else plans.as_text(report))
