"""Every POST that a browser can send, sent twice."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from urllib.parse import urlencode, urlsplit

import httpx2
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agentsettings.web import repeats
from agentsettings.web.models import Submission
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.accounts import setup_secret
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.tokens import login_start
from agentsettings.workspaces.views import entry
from tests.routes.table import PAGES, Subjects
from tests.support.cast import PASSWORD
from tests.support.pages import Pages, filled_in, html, text
from tests.support.server import eventually

TYPED = {
    "title": "Tidy up",
    "name": "typed",
    "prompt": "Tidy up",
    "line": "run default claude -p 'Tidy up'",
    "verdict": "approve",
}
# The test fails if these stop being accepted, and so stop showing anything.
MUST_ACT = {
    "w/{workspace}/backlog/{backlog_project}/new",
    "w/{workspace}/inbox/{decision_id}",
    "w/{workspace}/schedules/{schedule}/run",
    "w/{workspace}/settings/profiles/{profile_id}/duplicate",
    "w/{workspace}/settings/proposals/{proposal_id}",
    "w/{workspace}/settings/tokens/new",
    "w/{workspace}/settings/tokens/service/new",
    "w/{workspace}/terminal",
    "workspaces/new",
}
NEWCOMER = {"email": "new@example.com", "password": PASSWORD}


def browser(actor=None):
    client = Client(enforce_csrf_checks=True)
    if actor:
        client.force_login(actor.user)
    return client


def form_at(client, path, **typed):
    """With its CSRF token and no submission id, as when scripts are off."""
    return filled_in(html(client.get(path)).select_one("main form")) | typed


def seen(reply):
    return reply.status_code, reply.get("Location"), reply.content


def test_every_post_acts_once_and_shows_its_first_result(owner):
    client = browser(owner)
    token = form_at(client, reverse("workspace_new"))["csrfmiddlewaretoken"]
    cookies, acted = deepcopy(client.cookies), set()
    for route in (route for route in PAGES if "POST" in PAGES[route]):
        with transaction.atomic():
            client.cookies = deepcopy(cookies)
            path = f"/{route.format_map(Subjects(owner, owner))}"
            form = html(client.get(path)).select_one("main form[method=post]")
            data = (filled_in(form) if form else {}) | TYPED
            data |= {"csrfmiddlewaretoken": token, "submission": "1"}
            first = client.post(path, data)
            if first.status_code < 400:
                acted.add(route)
                with CaptureQueriesContext(connection) as queries:
                    assert seen(client.post(path, data)) == seen(first), route
                assert all("web_submission" in query["sql"] for query in queries), route
            transaction.set_rollback(True)
    assert acted >= MUST_ACT


@pytest.mark.parametrize("has_new_cookies", [True, False])
@pytest.mark.parametrize("way_in", ["setup", "join"])
def test_signing_up_twice_signs_in(db, request, way_in, has_new_cookies):
    if way_in == "setup":
        path = reverse("setup", args=[setup_secret()])
    else:
        secret = invitation_create(request.getfixturevalue("owner"), role=Role.MEMBER)
        path = reverse("join", args=[secret])
    client = browser()
    data = form_at(client, path, **NEWCOMER, workspace_name="Acme")
    cookies = deepcopy(client.cookies)
    first = client.post(path, data)
    if not has_new_cookies:
        client.cookies = cookies
    again = client.post(path, data)
    assert (seen(again), again.cookies.output()) == (seen(first), first.cookies.output())
    assert text(client.get(first.url), ".toast") == "Welcome to Acme."
    assert User.objects.filter(email=NEWCOMER["email"]).count() == 1


def test_confirming_a_terminal_twice_shows_it_confirmed(owner):
    client, login = (
        browser(owner),
        login_start(machine="laptop", scope="run", address="127.0.0.1")[0],
    )
    path = f"{reverse('terminal_login')}?code={login.code}"
    data = form_at(client, path)
    first = client.post(path, data)
    assert (first.status_code, seen(client.post(path, data))) == (200, seen(first))


def test_a_token_is_shown_again_only_to_the_same_browser_and_is_not_stored(owner):
    client, path = browser(owner), owner.workspace.url("token_new")
    data = form_at(client, path, name="laptop")
    secret = client.post(path, data).context["secret"]
    again = client.post(path, data)
    assert secret in again.text
    assert "no-store" in again["Cache-Control"]
    assert secret not in str(list(Submission.objects.values()))

    elsewhere = browser(owner)
    elsewhere.get(path)
    assert elsewhere.post(path, data).status_code == 403
    del client.cookies["sessionid"]
    assert secret not in client.post(path, data).text
    assert owner.user.api_tokens.count() == 1


def test_a_second_action_that_is_meant_goes_ahead(owner):
    client, path = browser(owner), reverse("workspace_new")
    data = form_at(client, path, name="Twin")
    client.post(path, data)
    client.post(path, form_at(client, path, name="Twin"))
    client.post(path, data | {"name": "Other"})
    assert Workspace.objects.count() == 4

    Submission.objects.update(created_at=F("created_at") - repeats.KEPT_FOR)
    client.post(path, data)
    assert (Workspace.objects.count(), Submission.objects.count()) == (5, 1)


def test_a_refused_submit_can_be_tried_again(owner):
    client, path = browser(owner), owner.workspace.url("project_new")
    taken = owner.workspace.projects.create(name="web")
    data = form_at(client, path, name="web")
    assert client.post(path, data).status_code == 422
    taken.delete()
    assert client.post(path, data).status_code == 302


def test_a_failed_sign_in_stores_nothing(owner):
    client, path = browser(), reverse("account_login")
    reply = client.post(path, form_at(client, path, login=owner.user.email, password="wrong"))
    assert (reply.status_code, Submission.objects.count()) == (200, 0)


def test_an_upload_is_a_repeat_only_with_the_same_bytes(owner, profile):
    client, path = browser(owner), owner.workspace.url("case_import", profile.pk)
    data, replies = form_at(client, path), []
    for name in "aab":
        line = b'{"name": "%b", "prompt": "Go", "checks": {"succeeded": true}}' % name.encode()
        replies.append(
            seen(client.post(path, data | {"file": SimpleUploadedFile("c.jsonl", line)}))
        )
    assert replies[0] == replies[1]
    assert profile.cases.count() == 2


def test_a_submit_whose_server_died_is_not_run_again(owner, monkeypatch):
    client, path = browser(owner), reverse("workspace_new")
    data = form_at(client, path, name="Twin")
    client.post(path, data)
    Submission.objects.update(reply="")
    monkeypatch.setattr(repeats, "WAIT_SECONDS", 0)
    again = client.post(path, data)
    assert (again.status_code, Workspace.objects.count()) == (409, 2)
    assert repeats.UNFINISHED in again.text


def test_a_repeat_waits_for_a_first_request_whose_browser_hung_up(server, owner, monkeypatch):
    has_begun, may_end, waits = threading.Event(), threading.Event(), []

    def slowly(*args, create=entry.workspace_create, **values):
        has_begun.set()
        may_end.wait(30)
        return create(*args, **values)

    def note_wait(*args, look=Submission.objects.get_or_create, **values):
        waits.append(look(*args, **values))
        return waits[-1]

    monkeypatch.setattr(entry, "workspace_create", slowly)
    monkeypatch.setattr(Submission.objects, "get_or_create", note_wait)
    client, path = Pages(owner).client, reverse("workspace_new")
    body = urlencode(form_at(client, path, name="Twin"), doseq=True)
    headers = {
        "Host": urlsplit(server).netloc,
        "Cookie": "; ".join(f"{name}={each.value}" for name, each in client.cookies.items()),
        "Content-Type": "application/x-www-form-urlencoded",
        "Content-Length": str(len(body)),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", urlsplit(server).port)) as first:
        first.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n{body}".encode())
        assert has_begun.wait(30)
    with ThreadPoolExecutor() as thread:
        second = thread.submit(
            httpx2.post, server + path, content=body, headers=headers, timeout=60
        )
        eventually(lambda: len(waits) > 2)
        may_end.set()
    assert second.result().headers["Location"].startswith("/w/twin/")
    assert Workspace.objects.filter(name="Twin").count() == 1
