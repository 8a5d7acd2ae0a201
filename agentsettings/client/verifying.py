"""`agentsettings audit verify`. The server holds the key, and checks a stretch for each request."""

import re
from typing import Any

import click

from agentsettings.common.characters import printable

HEAD = re.compile(r"[0-9]{1,18}:[0-9a-f]{64}")


@click.command()
@click.option("--head", help="A head from an earlier check or your SIEM. The chain must hold it.")
def verify(head: str | None) -> None:
    """Name every sealed event that was edited, deleted or inserted.

    Exits 1 if there is one, if the check cannot finish, or if nothing is sealed yet. Otherwise it
    prints the chain's head. Keep the newest head, since an old one can no longer be checked once
    its events have expired.

    After you have looked into a finding, an owner can press Begin a new chain, under Seals and
    stream on the Audit log page.
    """
    from agentsettings.client.api import Api

    if head is not None and not HEAD.fullmatch(head):
        raise click.BadParameter("It is a number, a colon and 64 hex digits.", param_hint="--head")
    api, events, problems, reached = Api(), 0, 0, None
    query: dict[str, Any] | None = {"head": head} if head else {}
    while query is not None:
        stretch = api.get("/audit/chain/verify", params=query)
        for problem in stretch["problems"]:
            click.echo(printable(problem["message"]))
        events, problems = events + stretch["events"], problems + len(stretch["problems"])
        reached = stretch["head"] or reached
        query = {"after": stretch["next"]} if stretch["next"] else None
    if problems:
        raise click.ClickException(f"The log is not as it was sealed. Findings: {problems:,}.")
    chain = api.get("/audit/chain")
    if not (reached or chain["expired_through"]):
        raise click.ClickException("Nothing is sealed yet. Try again in 15 seconds.")
    click.echo(printable(_summary(chain, events, reached)))


def _summary(chain: dict[str, Any], events: int, head: str | None) -> str:
    lines = [f"Events that match their seals: {events:,}. The chain began at {chain['began_at']}."]
    if chain["expired_through"]:
        lines.append(f"Retention deleted the events through {chain['expired_through']}.")
    lines.append(f"Any event after {chain['sealed_through']} is not sealed yet.")
    return "\n".join([*lines, f"Head: {head or chain['head']}"])
