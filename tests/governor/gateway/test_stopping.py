"""What the log and the budgets say of a call whose client leaves at an awkward moment."""

import time
from threading import Event

import pytest

from agentsettings.workspaces.models import AuditEvent
from governor.gateway import calls
from governor.gateway.models import Charge
from governor.inbox.models import Decision
from tests.support.cast import launch, make_profile
from tests.support.mcp import STATELESS_VERSION, RawClient
from tests.support.server import eventually


@pytest.fixture
def client_of(server, owner):
    def new(**values):
        profile = make_profile(owner, capability_allowlist=["supacloud.full"], **values)
        return RawClient(server, launch(owner, profile).token, STATELESS_VERSION)

    return new


@pytest.fixture
def hang_up_while_admitting(client_of, monkeypatch):
    admit, begun, left = calls.admit, Event(), Event()

    def slowly(*arguments):
        begun.set()
        left.wait(30)
        time.sleep(0.5)  # For the gateway to notice.
        return admit(*arguments)

    def call(name, /, **arguments):
        monkeypatch.setattr(calls, "admit", slowly)
        client = client_of(autonomy_level="autonomous")
        with client.unread("tools/call", name=name, arguments=arguments):
            assert begun.wait(30)
        left.set()

    return call


def outcomes():
    return list(AuditEvent.objects.filter(action="tool.called").values_list("outcome", flat=True))


def test_a_write_that_was_never_sent_is_not_charged(hub, upstream, hang_up_while_admitting):
    hang_up_while_admitting("hub__write")
    eventually(lambda: outcomes() == ["denied"] and not Charge.objects.exists())
    assert upstream.calls == []


def test_a_built_in_write_that_took_effect_is_not_logged_as_failed(owner, hang_up_while_admitting):
    hang_up_while_admitting("project__create", name="made")
    eventually(owner.workspace.projects.filter(name="made").exists)
    assert outcomes() == ["allowed"]


def test_a_stateless_notice_cannot_cancel_another_clients_call(hub, client_of):
    client = client_of(autonomy_level="supervised", interactive_approvals=True)
    with client.exchange("tools/call", name="hub__write"):
        client.notify("notifications/cancelled", requestId=1)
        time.sleep(0.5)
        assert Decision.objects.get().status == "pending"
