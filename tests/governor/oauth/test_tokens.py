"""What a code and its tokens are worth, and for how long."""

from datetime import timedelta
from functools import partial

import pytest
from django.test import Client
from django.utils import timezone

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.services.accounts import password_reset
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.workspaces import purge_deleted, workspace_delete
from governor.contents import call_off_pending_work
from governor.gateway.sessions import Sessions
from governor.oauth import consents
from governor.runs.lifecycle.ending import close_lapsed_runs, run_cancel
from governor.runs.models import Consent, ConsentToken, Run, Source, Status
from tests.support.cast import PASSWORD, launch
from tests.support.oauth import allow, client_id_for, redeem, refresh, send, tokens_for
from tests.support.pages import Pages, text
from tests.support.races import race


@pytest.fixture
def opens():
    """Whether a token opens the gateway, in a worker that remembers what it has seen."""
    sessions = Sessions()

    def try_it(token):
        try:
            return bool(sessions.for_token(token))
        except Refusal:
            assert sessions.remembered(token) is None
            return False

    return try_it


@pytest.fixture
def later(time_machine):
    time_machine.move_to(timezone.now())
    return lambda **span: time_machine.shift(timedelta(**span))


def test_a_code_is_only_for_whoever_asked_for_it(member):
    code = allow(member)["code"]
    for changes, error in [
        ({"code_verifier": "another-verifier-" * 3}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"client_id": client_id_for("https://example.com/")}, "invalid_grant"),
        ({"client_id": None}, "invalid_client"),
        ({"redirect_uri": "http://127.0.0.1:9/callback"}, "invalid_request"),
        ({"grant_type": "client_credentials"}, "unsupported_grant_type"),
        ({"grant_type": "refresh_token", "refresh_token": code}, "invalid_grant"),
        ({"code_verifier": ["a", "b"]}, "invalid_request"),
        ({"code_verifier": "a" * 3000}, "invalid_request"),
    ]:
        assert redeem(code, **changes)["error"] == error, changes
    tokens = redeem(code, extra_credentials="x", client="x", scopes="x")
    assert set(tokens) == {"access_token", "refresh_token", "token_type", "expires_in"}


def test_a_code_works_once_and_a_later_replay_ends_the_run(member, opens, later):
    code = allow(member)["code"]
    access = redeem(code)["access_token"]
    assert redeem(code)["error"] == "invalid_grant"
    later(minutes=2)
    redeem(code, code_verifier="whoever-only-saw-the-code-cannot-end-anything")
    assert opens(access)
    assert redeem(code)["error"] == "invalid_grant"
    assert not opens(access)


def test_a_code_that_nobody_collects_leaves_nothing_running(member, later):
    code = allow(member)["code"]
    later(minutes=5)
    assert redeem(code)["error"] == "invalid_grant"
    close_lapsed_runs()
    assert Run.objects.get().status == Status.CANCELLED


def test_each_token_has_one_use_and_none_is_stored(member, opens):
    code = allow(member)["code"]
    assert not opens(code)
    tokens = redeem(code)
    access, renewal = tokens["access_token"], tokens["refresh_token"]
    assert (opens(access), opens(renewal)) == (True, False)
    assert refresh({"refresh_token": access})["error"] == "invalid_grant"
    assert refresh(tokens, client_id="another")["error"] == "invalid_grant"
    api = Client(headers={"Authorization": f"Bearer {access}"})
    assert api.get("/api/v1/workspace").status_code == 401
    rows = [ConsentToken.objects, Consent.objects, Run.objects, member.workspace.audit_events]
    stored = str([list(each.values()) for each in rows])
    assert not any(secret in stored for secret in (code, access, renewal))


def test_it_lasts_while_it_is_used(member, opens, later):
    tokens = tokens_for(member)
    for _ in range(3):
        later(minutes=59)
        assert opens(tokens["access_token"])
        later(minutes=1)
        assert not opens(tokens["access_token"])
        later(days=29)
        close_lapsed_runs()
        consents.forget_expired_tokens()
        tokens = refresh(tokens)
    later(days=30)
    assert refresh(tokens)["error"] == "invalid_grant"
    consents.forget_expired_tokens()
    assert (Run.objects.unfinished().count(), ConsentToken.objects.count()) == (0, 0)


def test_reusing_a_refresh_token_ends_the_run(member, opens, later):
    first = tokens_for(member)
    second = refresh(first)
    later(seconds=61)
    assert opens(second["access_token"])
    assert refresh(first)["error"] == refresh(second)["error"] == "invalid_grant"
    assert not opens(second["access_token"])
    assert "refresh token was used twice" in Run.objects.get().status_reason


@pytest.mark.django_db(transaction=True)
def test_racing_requests_all_get_tokens_but_only_one_line_lives_on(member, opens, later):
    [first] = [t for t in race(*[partial(redeem, allow(member)["code"])] * 3) if "error" not in t]
    kept, *dropped = raced = race(*[partial(refresh, first)] * 3)
    assert all(opens(each["access_token"]) for each in raced)
    later(minutes=30)
    kept = refresh(kept)
    later(minutes=2)
    assert opens(kept["access_token"])
    assert refresh(dropped[0])["error"] == "invalid_grant"
    assert not opens(kept["access_token"])


def test_a_client_that_refreshes_without_end_must_wait(member, monkeypatch, later):
    monkeypatch.setattr(consents, "MAX_ACCESS_TOKENS", 2)
    tokens = refresh(tokens_for(member))
    assert refresh(tokens)["error"] == "temporarily_unavailable"
    later(hours=1)
    assert "access_token" in refresh(tokens)


def test_every_way_of_ending_it(owner, member, opens):
    def revoke(kind):
        send("/oauth/revoke", token=tokens[kind], client_id="another")
        assert opens(tokens["access_token"])
        assert send("/oauth/revoke", token=tokens[kind]).status_code == 200

    for end in [
        lambda: run_cancel(owner, Run.objects.first().pk),
        lambda: Pages(member).post("client_disconnect", Run.objects.first().pk),
        lambda: revoke("access_token"),
        lambda: revoke("refresh_token"),
        call_off_pending_work,
        lambda: password_reset(member.user, f"new {PASSWORD}"),
        lambda: member_remove(owner, member.user.pk),
    ]:
        member.user.refresh_from_db()
        tokens = tokens_for(member)
        assert opens(tokens["access_token"])
        end()
        assert not opens(tokens["access_token"])
        assert refresh(tokens)["error"] == "invalid_grant"

    workspace_delete(owner, confirmation=owner.workspace.slug)
    purge_deleted()
    assert not Consent.objects.exists()


def test_a_deactivated_person_cannot_refresh(member):
    tokens = tokens_for(member)
    member.user.is_active = False
    member.user.save()
    assert refresh(tokens)["error"] == "invalid_grant"


def test_people_see_their_own_clients_and_admins_see_all(admin, member):
    tokens_for(member)
    pasted = launch(admin, source=Source.CLIENT, expires_at=timezone.now() + timedelta(1)).run
    launch(member)
    assert text(Pages(member).get("clients"), "td strong") == "“Editor”"
    assert text(Pages(admin).get("clients"), "td strong") == "Pasted token “Editor”"
    assert Pages(member).post("client_disconnect", pasted.pk).status_code == 404
