import re
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Forbidden
from agentsettings.common.masks import mask
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.models import Role, Scope, ServiceToken, SignIn, User, Workspace
from agentsettings.workspaces.services import accounts
from agentsettings.workspaces.services.members import host_trust_set, member_remove, member_set_role
from agentsettings.workspaces.services.service_tokens import (
    service_authenticate,
    service_token_issue,
    service_token_revoke,
)
from agentsettings.workspaces.services.workspaces import workspace_delete
from profiles.access.changes import noticing
from profiles.services.editing import profile_create, profile_update
from tests.support.api import ServiceApi
from tests.support.pages import Pages


def test_an_admin_issues_lists_and_revokes_one(admin, member):
    client, url = Pages(admin).client, admin.workspace.url
    form = {"name": "deploys", "scope": "admin", "days": 90}
    secret = re.search(r"as_service_[\w-]+", client.post(url("service_token_new"), form).text)[0]

    assert service_authenticate(secret).can_manage
    assert "already called" in client.post(url("service_token_new"), form | {"days": 7}).text
    listed = client.get(url("tokens")).text
    assert "deploys" in listed
    assert secret not in listed
    assert secret not in mask(f"echo {secret}", by_name=False)
    assert "deploys" not in Pages(member).client.get(url("tokens")).text

    client.post(url("service_token_revoke", ServiceToken.objects.get().pk))
    assert service_authenticate(secret) is None
    assert admin.workspace.audit_events.filter(action__startswith="service_token.").count() == 2


def test_it_is_named_in_versions_and_the_log_and_its_widening_is_noticed(admin):
    people = User.objects.count()
    ci = ServiceApi(admin).actor
    profile = profile_create(ci, {"name": "Docs", "capability_allowlist": ["supacloud.*"]})
    with noticing(ci) as widening:
        profile_update(ci, profile, {"capability_allowlist": ["supacloud.full"]})

    assert widening
    assert {version.author for version in profile.versions.all()} == {"service token “ci”"}
    assert admin.workspace.audit_events.latest("pk").actor == "service token “ci”"
    assert User.objects.count() == people


def test_it_never_exceeds_an_admin_and_is_no_person(owner):
    api = ServiceApi(owner)

    assert not api.actor.can(Right.OWN)
    assert "needs a person" in api.post("/runs", {}).text
    with pytest.raises(Forbidden, match="host trust"):
        api.actor.require_host_trust("it starts a program")
    with pytest.raises(Forbidden, match="cannot issue tokens"):
        service_token_issue(api.actor, name="more", scope=Scope.ADMIN, days=1)
    with pytest.raises(ValidationError):
        service_token_issue(owner, name="runs", scope=Scope.RUN, days=1)


@pytest.mark.parametrize("end", ["taken and given back", "demoted", "removed", "deactivated"])
def test_it_borrows_host_trust_only_while_its_issuer_is_a_trusted_admin(owner, admin, end):
    with pytest.raises(Forbidden, match="host trust"):
        ServiceApi(admin, host_trusted=True)
    User.objects.filter(pk=owner.user.pk).update(has_host_trust=True)
    host_trust_set(owner, admin.user.pk, trusted=True)
    admin.user.refresh_from_db()
    lent, plain = ServiceApi(admin, host_trusted=True), ServiceApi(admin, name="plain")
    assert (lent.actor.user.has_host_trust, plain.actor.user.has_host_trust) == (True, False)

    if end == "demoted":
        member_set_role(owner, admin.user.pk, Role.MEMBER, keep_trust=True)
    elif end == "removed":
        member_remove(owner, admin.user.pk, keep_trust=True)
    elif end == "deactivated":
        User.objects.filter(pk=admin.user.pk).update(is_active=False)
    else:
        host_trust_set(owner, admin.user.pk, trusted=False)
        host_trust_set(owner, admin.user.pk, trusted=True)

    assert not service_authenticate(lent.token).user.has_host_trust


def test_it_outlives_its_issuer_and_needs_no_single_sign_on(owner, admin):
    api, client = ServiceApi(admin, Scope.READ), Pages(owner).client
    for dialog in ("member_role", "member_remove"):
        assert "“ci” (read scope)" in client.get(owner.workspace.url(dialog, admin.user.pk)).text

    member_set_role(owner, admin.user.pk, Role.MEMBER)
    member_remove(owner, admin.user.pk)
    admin.user.delete()
    assert "a deleted account" in client.get(owner.workspace.url("tokens")).text
    Workspace.objects.update(sign_in=SignIn.SSO)

    assert api.get("/workspace").status_code == 200


@pytest.mark.parametrize("after_break_in", [False, True])
def test_a_new_password_ends_it_only_after_a_break_in(owner, admin, after_break_in):
    api = ServiceApi(admin)
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    accounts.password_reset(admin.user, "another long one", after_break_in=after_break_in)

    assert api.get("/workspace").status_code == (401 if after_break_in else 200)


def test_it_ends_when_revoked_expired_or_its_workspace_goes(owner, monkeypatch):
    revoked, expired, last = (ServiceApi(owner, name=name) for name in "abc")
    service_token_revoke(owner, revoked.actor.service_token_id)
    ServiceToken.objects.filter(name="b").update(expires_at=timezone.now() - timedelta(seconds=1))

    with pytest.raises(Forbidden, match="just been revoked"):
        profile_create(revoked.actor, {"name": "Late"})
    assert [api.get("/workspace").status_code for api in (revoked, expired, last)] == [
        401,
        401,
        200,
    ]

    monkeypatch.setattr("agentsettings.workspaces.services.workspaces.purge_deleted", lambda: None)
    workspace_delete(owner, confirmation=owner.workspace.slug)
    assert last.get("/workspace").status_code == 401
