"""A real OpenID Connect provider on loopback, and a person who signs in through it."""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
from django.urls import reverse
from flask import request
from oidc_provider_mock import run_server_in_thread

from tests.support.pages import html


class Provider:
    def __init__(self, server, http):
        self.url, self.http = f"http://127.0.0.1:{server.server_port}", http
        self.asked = {}
        """By path, the parameters of the last request."""
        self.alter = {}
        """By path, a function that changes its JSON reply in place, and may return a status."""
        server.app.before_request(self._note)
        server.app.after_request(self._alter)

    def knows(self, subject, email, **claims):
        claims = {"email": email, "email_verified": True, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def disables(self, subject):
        self.http.post(f"{self.url}/users/{subject}/revoke-tokens").raise_for_status()

    def authorize(self, client, answer, **errand):
        """Goes to the provider and answers its form. Returns where it sends the browser back to."""
        url = html(client.post(reverse("sso"), errand)).select_one("a.button")["href"]
        back = urlsplit(self.http.post(url, data=answer).headers["Location"])
        return f"{back.path}?{back.query}"

    def sign_in(self, client, email, *, subject=None, claims=(), **errand):
        subject = subject or email
        self.knows(subject, email, **dict(claims))
        return client.get(self.authorize(client, {"sub": subject}, **errand), follow=True)

    def _note(self):
        self.asked[request.path] = request.values.to_dict()

    def _alter(self, response):
        if alter := self.alter.get(request.path):
            reply = response.get_json()
            response.status_code = alter(reply) or response.status_code
            response.set_data(json.dumps(reply))
        return response


@contextmanager
def providing():
    with (
        run_server_in_thread() as server,
        httpx2.Client(trust_env=False, verify=False, timeout=60) as http,
    ):
        yield Provider(server, http)


def trust(settings, issuer):
    settings.OIDC_ISSUER, settings.OIDC_NAME = issuer, "Example ID"
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = "agentsettings", "a client secret"
