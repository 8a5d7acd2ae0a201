"""OAuth at a real `/mcp`, with the SDK's client."""

from datetime import timedelta

from django.utils import timezone

from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runs.lifecycle.ending import close_lapsed_runs, run_cancel
from governor.runs.models import Run, Source
from tests.support.cast import launch, make_profile
from tests.support.mcp import post
from tests.support.oauth import Keychain, allow, signed_in
from tests.support.server import eventually


def test_a_client_needs_only_the_address(server, owner, member, settings, time_machine):
    settings.PUBLIC_URL, settings.APPROVAL_MINUTES = server, 120
    make_profile(
        owner, "Planner", capability_allowlist=["supacloud.full"], interactive_approvals=True
    )
    keychain = Keychain()

    with signed_in(server, lambda page: allow(member, page, profile="planner"), keychain) as agent:
        held = agent.start("backlog__create", title="Tidy up")
        decision = eventually(Decision.objects.first)
        first = keychain.tokens.access_token
        time_machine.move_to(timezone.now() + timedelta(minutes=61))
        assert "backlog__create" in agent.tools()
        assert keychain.tokens.access_token != first
        assert "Refresh it" in post(server, first).json()["detail"]
        decision_take(owner, decision.pk, Answer(approves=True))
        assert not held.result(60).is_error

        run = Run.objects.get()
        assert run.project.backlog.get().title == "Tidy up"
        assert owner.workspace.audit_events.filter(run_id=run.pk, target="backlog.create").exists()
        run_cancel(owner, run.pk)
        assert "backlog__create" in agent.tools()  # It has asked the person again.
        assert Run.objects.unfinished().get() != run


def test_a_refusal_says_what_is_wrong_and_where_to_sign_in(server, member):
    where = f'Bearer resource_metadata="{server}/.well-known/oauth-protected-resource/mcp"'
    assert post(server, "", Authorization="").headers["WWW-Authenticate"] == where
    assert post(server, "", Authorization="", Host='a"b').headers["WWW-Authenticate"] == "Bearer"

    token = launch(member, source=Source.CLIENT, expires_at=timezone.now()).token
    for _ in ("before the sweep", "after it"):
        reply = post(server, token)
        reason = reply.json()["error"]["message"]
        assert reason.startswith("This token has expired")
        assert "agentsettings connect" in reason
        challenge = f'{where}, error="invalid_token", error_description="{reason}"'
        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, challenge)
        close_lapsed_runs()
