"""The migrations that work out, for what an earlier release stored, who holds what."""

from importlib import import_module

from django.apps import apps

from agentsettings.workspaces.access import set_role
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.invitations import invitation_create
from governor.runs.models import RunnerToken
from governor.runs.runner_tokens import runner_token_issue
from governor.triggers.chat import signing_secret_set
from governor.triggers.models import SlackApp


def migrate(package, name):
    for operation in import_module(f"{package}.migrations.{name}").Migration.operations:
        if hasattr(operation, "code"):
            operation.code(apps, None)


def test_runner_tokens_get_their_issuers_and_a_former_admins_is_revoked(owner, admin):
    runner_token_issue(owner, name="Forgotten", groups=[])
    owner.workspace.audit_events.all().delete()
    for issuer in [admin, owner]:
        runner_token_issue(issuer, name="Box", groups=[])
    RunnerToken.objects.update(issued_by=None)
    set_role(admin.user, owner.workspace, Role.MEMBER)
    migrate("governor.runs", "0004_find_issuers")
    tokens = RunnerToken.objects.order_by("pk")
    assert [(token.issued_by, bool(token.revoked_at)) for token in tokens] == [
        (None, False),
        (admin.user, True),
        (owner.user, False),
    ]
    assert owner.workspace.audit_events.get(action="runner_token.revoked").actor == "system"


def test_a_former_admins_slack_secret_is_suspended(owner, admin, outsider):
    for setter in [owner, admin, outsider]:
        signing_secret_set(setter, f"a-signing-secret-of-{setter.user}")
    SlackApp.objects.update(set_by=None)
    set_role(admin.user, owner.workspace, None)
    migrate("governor.triggers", "0003_find_holders_and_names")
    found = {app.set_by: app.is_suspended for app in SlackApp.objects.all()}
    assert found == {admin.user: True, outsider.user: False}


def test_only_staff_and_sign_on_count_as_verified_and_orphaned_invitations_end(
    owner, admin, member
):
    for sender in [owner, admin]:
        invitation_create(sender, role=Role.ADMIN)
    set_role(admin.user, owner.workspace, Role.MEMBER)
    User.objects.update(email_verified=False)
    User.objects.filter(pk=member.user.pk).update(sso_issuer="https://id.example", sso_subject="1")
    migrate("agentsettings.workspaces", "0003_verified_addresses")
    assert set(User.objects.filter(email_verified=True)) == {owner.user, member.user}
    assert owner.workspace.invitations.usable().get().invited_by == owner.user
