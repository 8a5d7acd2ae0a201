"""`agentsettings usage`."""

import json
import sys
from typing import Any

import click

from agentsettings.common.characters import dollars, printable

HEADINGS = ["Cost", "Reported", "Estimated", "Tokens", "Runs", "Unpriced runs"]


@click.command()
@click.option("--since", metavar="DAY", default="", help="The first day in UTC, as 2026-03-01.")
@click.option("--until", metavar="DAY", default="", help="The last day.")
@click.option(
    "--by",
    multiple=True,
    default=["person"],
    show_default=True,
    help="Any of person, team, project, profile, model and day, with commas between.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the API's reply.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the Usage page's download.")
def usage(as_json: bool, as_csv: bool, **question: Any) -> None:
    """Sum cost, tokens and runs. With no days, it is for this month."""
    from agentsettings.client.api import Api

    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    if as_csv:
        sys.stdout.buffer.writelines(Api().stream("/usage/export", params=question))
    else:
        report = Api().get("/usage", params=question)
        click.echo(json.dumps(report) if as_json else _table(report))


def _table(report: dict[str, Any]) -> str:
    by = report["by"]
    lines = [[*map(str.capitalize, by or [""]), *HEADINGS]]
    if by:
        lines += [[*(_name(row, key) for key in by), *_figures(row)] for row in report["items"]]
    lines.append(["Total", *[""] * (len(by) - 1), *_figures(report["total"])])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = [str.ljust] * max(len(by), 1) + [str.rjust] * len(HEADINGS)
    text = (
        "  ".join(pad(cell, width) for cell, width, pad in zip(line, widths, aligned, strict=True))
        for line in lines
    )
    return "\n".join([f"{report['since']} to {report['until']} (UTC)", *text])


def _name(row: dict[str, Any], key: str) -> str:
    name = " ".join(printable(row[key] or "(none)").split())
    return f"{name} ({'left' if key == 'person' else 'deleted'})" if key in row["gone"] else name


def _figures(row: dict[str, Any]) -> list[str]:
    is_unknown = not row["cost_usd"] and (row["unpriced_runs"] or row["unpriced_tokens"])
    return [
        "unpriced" if is_unknown else dollars(row["cost_usd"]),
        *(dollars(row[key]) if row[key] else "-" for key in ("reported_usd", "estimated_usd")),
        *(f"{row[key]:,}" for key in ("tokens", "runs", "unpriced_runs")),
    ]
