"""A repeated poll is answered without Django, but never once anything has changed."""

import json
from contextlib import ExitStack

import httpx2
import pytest
from django.core.signals import request_started
from django.utils import timezone

from agentsettings.workspaces.access import set_role
from governor import polls
from governor.inbox.models import Decision
from governor.protocol.outcomes import Line, Request
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.reports import run_heartbeat, run_use
from tests.support.calls import log_calls
from tests.support.cast import launch
from tests.support.decisions import approval
from tests.support.factors import require_factor
from tests.support.pages import Pages, html


@pytest.fixture
def through_django():
    requests = []

    def note(**_):
        requests.append(1)

    request_started.connect(note)
    yield requests
    request_started.disconnect(note)


@pytest.fixture
def tab(server, through_django):
    """Opens a page, and returns what sends its poll, which Django has stopped seeing."""
    with ExitStack() as stack:

        def opened(pages, poller, *route):
            element = html(pages.get(*route)).select_one(f"#{poller}")
            headers = json.loads(element.get("hx-headers", "{}"))
            headers |= {"HX-Request": "true", "HX-Trigger": poller, "HX-Target": poller}
            cookies = {"sessionid": pages.client.session.session_key}
            client = stack.enter_context(
                httpx2.Client(headers=headers, cookies=cookies, trust_env=False, verify=False)
            )

            def poll():
                return client.get(server + element["hx-get"]).status_code

            through_django.clear()
            assert ([poll(), poll(), poll()], len(through_django)) == ([204] * 3, 1)
            return poll

        yield opened


@pytest.mark.parametrize("poller", ["inbox-count", "inbox-poll"])
def test_a_decision_shows_as_it_arrives_and_as_it_expires(tab, pages, owner, poller):
    poll = tab(pages, poller, "inbox")
    approval(launch(owner).run)
    assert poll() == 200

    poll = tab(pages, poller, "inbox")
    Decision.objects.update(expires_at=timezone.now())
    assert poll() == 200


def test_other_work_does_not_bring_the_count_back_to_django(tab, pages, owner, through_django):
    poll = tab(pages, "inbox-count", "members")
    log_calls(launch(owner).run, "hub.read")
    assert (poll(), len(through_django)) == (204, 1)


def test_a_run_page_follows_output_usage_calls_children_and_the_end(tab, pages, owner):
    run = launch(owner).run
    grandchild = launch(owner, parent=launch(owner, parent=run).run).run
    for change in [
        lambda: run_heartbeat(run, 0, [Line("text", "Hello")], None),
        lambda: run_use(run, 0, [Request(input_tokens=5)]),
        lambda: run_use(run, 1, [Request(input_tokens=5)]),
        lambda: log_calls(run, "hub.read"),
        lambda: log_calls(grandchild, "hub.read"),
        lambda: run_cancel(owner, run.pk),
    ]:
        poll = tab(pages, "run-poll", "run", run.pk)
        change()
        assert poll() == 200


def test_signing_out_and_removal_are_noticed_at_once(tab, pages, member):
    owners, members = (tab(each, "inbox-count", "inbox") for each in (pages, Pages(member)))
    pages.client.logout()
    assert owners() == 401
    set_role(member.user, member.workspace, None)
    assert members() == 404


def test_a_new_password_is_noticed_once_the_answer_is_old(tab, pages, owner, monkeypatch):
    poll = tab(pages, "inbox-count", "inbox")
    owner.user.set_password("something else entirely")
    owner.user.save()
    later = polls.monotonic() + polls.TRUSTED_SECONDS
    monkeypatch.setattr(polls, "monotonic", lambda: later)
    assert poll() == 401


def test_someone_who_is_barred_is_refused_at_once(tab, pages, workspace):
    poll = tab(pages, "inbox-count", "members")
    require_factor(workspace)
    assert poll() == 403
