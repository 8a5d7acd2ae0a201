from datetime import timedelta

import pytest
from django.utils import timezone
from mcp.shared.exceptions import MCPError

from agentsettings.server.sweep import sweep
from agentsettings.workspaces.models import AuditEvent
from governor.housekeeping import JOBS
from governor.runs.models import Run
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_promote
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected, post

UNAVAILABLE = "Pinned agent profile is unavailable or disabled"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_gets_exactly_the_granted_tools(server, owner, mode):
    launched = launch(owner, make_profile(owner, capability_allowlist=["project.list"]))
    with connected(server, launched.token, mode) as agent:
        listed = list(agent.tools())
        assert listed == [name.replace(".", "__") for name in launched.run.plan["tools"]]
        assert {"run__context", "project__list"} <= set(listed)
        assert "task__list" not in listed
        assert agent.result("project__list") == agent.result("project.list")
        assert "An admin can add task.list" in agent.refusal("task__list")
        with pytest.raises(MCPError, match="Unknown tool"):
            agent.call("nothing")


def test_a_change_to_the_profile_bites_on_the_next_call(server, owner, profile):
    token = launch(owner, profile).token
    with connected(server, token) as agent:
        agent.result("task.list")
        profile_update(owner, profile, {"capability_allowlist": ["supacloud.*"]})
        assert "not granted" in agent.refusal("task.list")
        profile_update(owner, profile, {"enabled": False})
        with pytest.raises(MCPError, match=UNAVAILABLE):
            agent.call("run.context")
    assert post(server, token).status_code == 403


def test_a_lost_pin_is_never_read_as_the_default(server, owner, profile):
    profile_promote(owner, make_profile(owner, "Wide", capability_allowlist=["supacloud.full"]))
    token = launch(owner, profile).token
    profile.delete()
    assert post(server, token).json()["detail"] == UNAVAILABLE


def test_tokens_open_only_their_own_door(server, owner, api, client):
    token = launch(owner).token
    assert post(server, api.token).status_code == post(server, "wrong").status_code == 401
    assert (
        client.get("/api/v1/runs", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )


@pytest.mark.parametrize("ending", ["finish", "cancel"])
def test_a_token_dies_with_its_run(server, owner, api, ending):
    launched = launch(owner)
    assert post(server, launched.token).status_code == 200
    api.post(f"/runs/{launched.run.pk}/{ending}", {"status": "failed"})
    assert post(server, launched.token).status_code == 401


def test_a_silent_or_expired_run_loses_its_token_and_is_closed(server, owner):
    silent, expired = launch(owner), launch(owner, expires_at=timezone.now())
    Run.objects.filter(pk=silent.run.pk).update(last_seen_at=timezone.now() - timedelta(hours=25))
    assert post(server, silent.token).status_code == post(server, expired.token).status_code == 401
    sweep(JOBS)
    assert set(Run.objects.values_list("status", flat=True)) == {"cancelled"}


def test_another_site_cannot_use_the_endpoint(server, owner):
    token = launch(owner).token
    assert post(server, token, Origin="https://other.example").status_code == 403
    assert post(server, token, Host="other.example").status_code == 421


def test_every_call_is_audited_with_its_rule(server, owner):
    launched = launch(owner, make_profile(owner, capability_allowlist=["task.create"]))
    with connected(server, launched.token) as agent:
        agent.result("task.create", prompt="Next")
        agent.refusal("task.list")
        assert "NUL" in agent.refusal("run.report", summary="a\x00b")
    calls = AuditEvent.objects.filter(action="tool.called", run_id=launched.run.pk).order_by("pk")
    assert [(call.target, call.outcome, call.profile_version) for call in calls] == [
        ("task.create", "allowed", 1),
        ("task.list", "denied", 1),
        ("run.report", "failed", 1),
    ]
    assert calls[1].rule == "not granted by the profile"
