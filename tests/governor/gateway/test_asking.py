"""What asks a person, and what happens when the run does not pause for them."""

import re

from agentsettings.workspaces.models import AuditEvent
from capabilities.mcps.services import tool_update
from governor.gateway import calls
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from profiles.selectors import get_profile
from profiles.services.editing import profile_update
from tests.support.cast import launch
from tests.support.mcp import connected
from tests.support.pages import html, text
from tests.support.server import eventually
from tests.support.upstreams import tool

FULL = {"capability_allowlist": ["supacloud.full"]}
SUPERVISED = FULL | {"autonomy_level": "supervised"}
YES = Answer(approves=True)


def pending():
    return eventually(Decision.objects.pending().first)


def test_in_a_new_workspace_coder_works_freely_but_destroys_only_once_approved(
    server, owner, pages, upstream, request
):
    upstream.tools.append(tool("delete_repo", annotations={"destructiveHint": True}))
    request.getfixturevalue("hub")
    with connected(server, launch(owner, get_profile(owner, slug="coder")).token) as coder:
        coder.result("hub__write")
        refusals = {coder.refusal("hub__delete_repo", name="shop") for _ in range(2)}
        assert (len(refusals), Decision.objects.count(), len(upstream.calls)) == (1, 1, 1)

        page = pages.client.get(re.search(rf"{server}(\S+)", refusals.pop())[1])
        assert "shop" in text(page, "pre")
        pages.submit(page, ".answer", verdict="approve")
        assert len(upstream.calls) == 1

        assert "needs a person's approval" in coder.refusal("hub__delete_repo", name="other")
        coder.result("hub__delete_repo", name="shop")
        assert "needs a person's approval" in coder.refusal("hub__delete_repo", name="shop")
    assert upstream.calls == [("write", {}), ("delete_repo", {"name": "shop"})]


def test_the_link_uses_the_public_address(connect, hub, settings):
    agent = connect(**SUPERVISED)
    settings.PUBLIC_URL = "https://agents.example.com"
    refusal = agent.refusal("hub__write")
    assert f" https://agents.example.com/w/acme/inbox/{pending().pk} " in refusal


def test_a_repeat_after_a_rejection_is_told_why(connect, admin, hub, upstream):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write")
    decision_take(admin, pending().pk, Answer(approves=False, note="Not today."))
    assert agent.refusal("hub__write") == "admin@example.com rejected this: Not today."
    assert upstream.calls == []


def test_an_overrides_ask_pauses_with_approvals_off(connect, admin, hub):
    call = connect(**FULL, autonomy_overrides={"ops": "ask"}).start("hub__write")
    decision_take(admin, pending().pk, YES)
    assert not call.result(30).is_error


def test_a_run_that_does_not_pause_cannot_flood_the_inbox(connect, hub, monkeypatch):
    monkeypatch.setattr(calls, "MAX_PENDING_REQUESTS", 2)
    agent = connect(**SUPERVISED)
    said = [agent.refusal("hub__write", n=n) for n in (1, 2, 3, 1)]
    assert ["2 requests waiting" in each for each in said] == [False, False, True, False]
    assert Decision.objects.count() == 2


def test_a_repeat_does_not_mask_its_arguments_for_the_inbox_again(connect, hub, monkeypatch):
    agent = connect(**SUPERVISED)
    first = agent.refusal("hub__write", n=1)
    monkeypatch.delattr(calls.Call, "masked_arguments")
    assert agent.refusal("hub__write", n=1) == first


def test_a_request_is_withdrawn_if_its_call_goes_ahead_without_it(connect, owner, hub, upstream):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write")
    profile_update(owner, pending().profile, {"autonomy_level": "trusted"})
    agent.result("hub__write")
    assert (Decision.objects.get().status, len(upstream.calls)) == ("withdrawn", 1)


def test_a_destructive_tool_in_the_read_tier_is_still_destructive(
    connect, owner, api, hub, upstream
):
    tool_update(owner, "hub", "write", {"tier": "read", "destructive": True})
    denied = connect(name="Denied", autonomy_overrides={"destructive": "deny"})
    assert "the destructive override says deny" in denied.refusal("hub__write")
    assert "needs a person's approval" in connect().refusal("hub__write")
    assert upstream.calls == []
    listed = {row["name"]: row for row in api.get("/profiles/helper/access").json()["items"]}
    assert (listed["hub.write"]["effect"], listed["hub.write"]["pauses"]) == ("ask", False)


def test_the_rest_of_the_run_is_not_offered_for_a_destructive_call(connect, owner, api, pages, hub):
    tool_update(owner, "hub", "write", {"destructive": True})
    connect(**FULL).refusal("hub__write", sql="select 1")
    assert not html(pages.get("inbox")).select("[name=for_rest_of_run]")
    reply = api.post(f"/decisions/{pending().pk}/approve", {"for_rest_of_run": True})
    assert (reply.status_code, "its own approval" in reply.text) == (422, True)


def test_the_rest_of_the_run_ends_when_the_tool_is_marked_destructive(connect, owner, hub):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write", sql="select 1")
    decision_take(owner, pending().pk, Answer(approves=True, for_rest_of_run=True))
    agent.result("hub__write", sql="select 2")
    tool_update(owner, "hub", "write", {"destructive": True})
    assert "needs a person's approval" in agent.refusal("hub__write", sql="select 3")


def test_the_rest_of_the_run_lasts_an_hour(connect, owner, hub, time_machine):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write")
    approval = decision_take(owner, pending().pk, Answer(approves=True, for_rest_of_run=True))
    time_machine.move_to(approval.decided_at.timestamp() + 59 * 60)
    agent.result("hub__write", n=1)
    time_machine.move_to(approval.decided_at.timestamp() + 61 * 60)
    assert "needs a person's approval" in agent.refusal("hub__write", n=2)


def test_a_row_that_an_earlier_release_marked_unattended_still_shows(owner, pages):
    AuditEvent.objects.create(
        workspace=owner.workspace, action="tool.called", target="hub.write", outcome="unattended"
    )
    assert text(pages.get("audit", outcome="unattended"), "tbody .badge") == "Unattended"
