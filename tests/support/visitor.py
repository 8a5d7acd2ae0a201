"""Someone at a real server's pages, without a browser."""

from contextlib import contextmanager

import httpx2

from tests.support.pages import filled_in, html


class Visitor:
    def __init__(self, client):
        self.client = client

    def get(self, path):
        return self.client.get(path).raise_for_status()

    def submit(self, page, selector, /, to=None, **typed):
        """Sends a form of the page, after typing into it."""
        form = html(page).select_one(selector)
        address = to or form.get("action") or page.url
        return self.client.post(address, data=filled_in(form) | typed).raise_for_status()


@contextmanager
def visiting(url):
    options = {"follow_redirects": True, "timeout": 180, "verify": False, "trust_env": False}
    with httpx2.Client(base_url=url, **options) as client:
        yield Visitor(client)
