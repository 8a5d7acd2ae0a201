"""The HTTP API, as the client commands use it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partialmethod
from typing import Any

import click
import httpx2

from agentsettings.common.characters import printable
from agentsettings.common.home import data_directory

TIMEOUT = httpx2.Timeout(300, connect=10)
LOGIN_FILE = "login.json"


class Unreachable(click.ClickException):
    """The server gave no usable answer, so the request is worth trying again."""


class Refused(click.ClickException):
    def __init__(self, status: int, detail: str, body: dict[str, Any] | None = None) -> None:
        super().__init__(printable(detail))
        self.status, self.body = status, body or {}


class Api:
    def __init__(self, url: str | None = None, token: str = "") -> None:
        """With no URL, uses the environment's credentials, else those that `login` saved."""
        url, token = (url, token) if url else credentials()
        self.url = url.rstrip("/")
        headers = {b"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        # Loading the trust store takes a noticeable time, and plain HTTP has no use for it.
        is_plain = self.url.startswith("http://")
        self._http = httpx2.Client(headers=headers, timeout=TIMEOUT, verify=not is_plain)

    def request(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, f"{self.url}/api/v1{path}", **options)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(f"Cannot reach {self.url}: {error}") from None
        return self._answer(response)

    def stream(self, path: str, **options: Any) -> Iterator[bytes]:
        """A download, as it arrives. It raises if that is cut short."""
        try:
            with self._http.stream("GET", f"{self.url}/api/v1{path}", **options) as response:
                if "content-disposition" not in response.headers:
                    response.read()
                    self._answer(response)
                    raise Unreachable(f"{self.url} did not answer with a download.")
                yield from response.iter_bytes()
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(f"The download from {self.url} is incomplete: {error}") from None

    def _answer(self, response: httpx2.Response) -> Any:
        if response.status_code == 204:
            return None
        is_json = response.headers.get("content-type", "").startswith("application/json")
        if response.is_server_error or not is_json:
            answer = f"{self.url} answered {response.status_code} {response.reason_phrase}."
            with suppress(ValueError, LookupError, TypeError):  # A proxy's reply has no detail.
                answer += f" {response.json()['detail']}"
            raise Unreachable(printable(answer))
        if response.status_code == 401:
            raise Refused(401, f"The token is not valid. Run: agentsettings login {self.url}")
        if response.is_success:
            return response.json()
        detail = response.json().get("detail", response.reason_phrase)
        if response.status_code == 429:
            raise Unreachable(printable(detail))
        raise Refused(response.status_code, detail, response.json())

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")


def credentials() -> tuple[str, str]:
    url, token = os.environ.get("AGENTSETTINGS_URL"), os.environ.get("AGENTSETTINGS_TOKEN")
    if url and token:
        return url, token
    try:
        saved = json.loads((data_directory() / LOGIN_FILE).read_bytes())
        # A saved token goes only to the server that issued it.
        if (url or saved["url"]).rstrip("/") == saved["url"]:
            return saved["url"], token or saved["token"]
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise click.ClickException(
        "Run `agentsettings login URL`, or set AGENTSETTINGS_URL and AGENTSETTINGS_TOKEN."
    )
