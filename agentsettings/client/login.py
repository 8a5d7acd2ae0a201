"""`agentsettings login`: ask for a token, and wait while a person confirms in the browser."""

import json
import os
import socket
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import click
import httpx2

from agentsettings.client.api import LOGIN_FILE, Api, Unreachable
from agentsettings.common.characters import printable
from agentsettings.common.home import data_directory, replace_key

POLL_SECONDS = 1
REFUSALS = {
    "denied": "The login was denied.",
    "expired": "The code expired. Run the command again.",
}


def log_in(url: str, scope: str, *, open_browser: bool) -> None:
    api = Api(_server_address(url))
    started = api.post("/logins", json={"machine": socket.gethostname()[:100], "scope": scope})
    link = f"{api.url}/terminal?{urlencode({'code': started['code']})}"
    click.echo(f"Your code is {click.style(printable(started['code']), bold=True)}.")
    click.echo(f"Confirm it at {link}")
    if open_browser:
        click.launch(link)

    answer = _wait(api, started)
    if answer["status"] in REFUSALS:
        raise click.ClickException(REFUSALS[answer["status"]])
    saved = json.dumps({"url": api.url, "token": answer["token"]})
    replace_key(data_directory() / LOGIN_FILE, saved)
    click.echo(printable(f"Logged in to {answer['workspace']} as {answer['user']}, {scope} scope."))
    if os.environ.get("AGENTSETTINGS_TOKEN"):
        click.echo("AGENTSETTINGS_TOKEN is set, and wins over this login until you unset it.")


def _server_address(url: str) -> str:
    """People paste the address of whichever page they have open."""
    with suppress(httpx2.InvalidURL):
        parsed = httpx2.URL(url.strip())
        if parsed.scheme in {"http", "https"} and parsed.host:
            return f"{parsed.scheme}://{parsed.netloc.decode()}"
    raise click.UsageError("Give the server's address, starting with https:// or http://.")


def _wait(api: Api, started: dict[str, Any]) -> dict[str, Any]:
    deadline = time.monotonic() + started["expires_in"]
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        with suppress(Unreachable):
            answer = api.post("/logins/collect", json={"secret": started["secret"]})
            if answer["status"] != "pending":
                return dict(answer)
    return {"status": "expired"}
