import json
import os

import pytest
from django.contrib.auth.hashers import make_password

from capabilities.inventory import tools_of
from capabilities.scripts.execution import MAX_OUTPUT_BYTES
from capabilities.scripts.services import script_create, script_update
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from profiles.policy import Access, gains
from tests.support.pages import text
from tests.support.server import eventually

FULL = {"capability_allowlist": ["supacloud.full"]}


def pending():
    return eventually(Decision.objects.pending().first)


def test_a_script_gets_its_arguments_and_nothing_else(connect, owner, monkeypatch):
    monkeypatch.setenv("SERVER_ONLY", "leaked")
    script_create(
        owner, name="echo", body="\ufeff#!/usr/bin/env sh\r\ncat\r\nls -A\r\necho $SERVER_ONLY\r\n"
    )
    script_create(owner, name="loud", body="head -c 1000000 /dev/zero | tr '\\0' x")
    script_create(owner, name="fail", body="echo broken >&2; exit 3")
    agent, arguments = connect(**FULL), {"text": "$(date) é"}
    assert (
        json.loads(agent.result("script.run", name="echo", arguments=arguments)["stdout"])
        == arguments
    )
    loud = agent.result("script.run", name="loud")
    assert (len(loud["stdout"]), loud["truncated"]) == (MAX_OUTPUT_BYTES, True)
    assert "code 3.\nstderr: broken" in agent.refusal("script.run", name="fail")


def test_a_timeout_ends_the_scripts_children(connect, owner, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    body = f"(echo up; sleep 60) > {pipe} & wait"
    script_create(owner, name="slow", body=body, timeout_seconds=1)
    assert "timed out after 1 s" in connect(**FULL).refusal("script.run", name="slow")
    # The pipe ends only when nothing holds it open.
    assert (os.read(reader, 9), os.read(reader, 9)) == (b"up\n", b"")
    os.close(reader)


@pytest.mark.parametrize(("allowlist", "listed"), [(None, ["a", "b"]), (["a"], ["a"]), ([], [])])
def test_an_absent_allowlist_is_open_and_a_list_is_exact(connect, owner, allowlist, listed):
    for name in "ab":
        script_create(owner, name=name, body="true")
    agent = connect(script_allowlist=allowlist, **FULL)
    assert [script["name"] for script in agent.result("script.list")["scripts"]] == listed
    assert [name for name in "abc" if not agent.call("script.run", name=name).is_error] == listed


def test_a_call_is_in_its_scripts_tier(connect, owner, admin):
    admin.workspace.deploy_secret = make_password("open sesame")
    admin.workspace.save(update_fields=["deploy_secret"])
    script_create(owner, name="ship", body="echo shipped", tier="deploy")
    script_create(owner, name="tidy", body="true")
    operator = connect(name="Operator", capability_allowlist=["supacloud.ops.*"])
    deployer = connect(capability_allowlist=["supacloud.deploy.*"])
    assert {"script__list", "script__run"} <= deployer.tools().keys()
    assert "not granted" in operator.refusal("script.run", name="ship")
    assert "not granted" in deployer.refusal("script.run", name="tidy")
    assert "allowlist" in deployer.refusal("script.run", name="missing")
    call = deployer.start("script.run", name="ship")
    decision_take(admin, pending().pk, Answer(approves=True, confirmation="open sesame"))
    assert call.result(30).structured_content["stdout"] == "shipped\n"


def test_an_approval_does_not_cover_a_changed_script(connect, owner, admin):
    script_create(owner, name="tidy", body="echo before")
    agent = connect(autonomy_level="supervised", **FULL)
    agent.refusal("script.run", name="tidy")
    decision_take(admin, pending().pk, Answer(approves=True, for_rest_of_run=True))
    script_update(owner, "tidy", body="echo after")
    assert "changed after it was asked about" in agent.refusal("script.run", name="tidy")
    assert "needs a person's approval" in agent.refusal("script.run", name="tidy")
    decision_take(admin, pending().pk, Answer(approves=True))
    assert agent.result("script.run", name="tidy")["stdout"] == "after\n"


def test_a_request_for_a_script_that_has_changed_cannot_be_approved(connect, owner, api, pages):
    script_create(owner, name="tidy", body="echo before")
    agent = connect(autonomy_level="supervised", **FULL)
    agent.refusal("script.run", name="tidy")
    outdated = pending()
    script_update(owner, "tidy", body="echo after")
    assert text(pages.get("inbox"), ".answer button") == "Reject"
    reply = api.post(f"/decisions/{outdated.pk}/approve")
    assert (reply.status_code, "nothing would run" in reply.text) == (409, True)

    agent.refusal("script.run", name="tidy")
    assert pending() != outdated
    assert text(pages.get("inbox"), ".answer button") == "Approve Reject"


def test_gaining_another_tiers_scripts_is_widening(workspace):
    before, after = Access(grants=("supacloud.deploy.*",)), Access(grants=("script.run",))
    assert gains(before, after, tools_of(workspace)) == ["script.run in the ops tier"]
