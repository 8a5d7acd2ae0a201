"""The HTTP API, as the client commands use it."""

import os
from typing import Any

import click
import httpx2

TIMEOUT = httpx2.Timeout(300, connect=10)


def request(method: str, path: str, **options: Any) -> Any:
    url, token = os.environ.get("AGENTSETTINGS_URL"), os.environ.get("AGENTSETTINGS_TOKEN")
    if not url or not token:
        raise click.ClickException(
            "Set AGENTSETTINGS_URL and AGENTSETTINGS_TOKEN. "
            "Create a token in the browser, under Settings → API tokens."
        )
    try:
        response = httpx2.request(
            method,
            f"{url.rstrip('/')}/api/v1{path}",
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=TIMEOUT,
            **options,
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise click.ClickException(f"Cannot reach {url}: {error}") from None
    if not response.headers.get("content-type", "").startswith("application/json"):
        raise click.ClickException(f"{url} answered {response.status_code}, but not with JSON.")
    if not response.is_success:
        raise click.ClickException(response.json().get("detail", response.reason_phrase))
    return response.json()
