from functools import cached_property

from agentsettings.workspaces.models import Role, Scope
from agentsettings.workspaces.services.invitations import invitation_create, open_invitation
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.service_tokens import service_token_issue
from agentsettings.workspaces.services.tokens import token_create
from agentsettings.workspaces.services.workspaces import project_create
from tests.routes.roles import (
    ADMIN,
    ADMIN_DIALOG,
    ANYONE,
    COLLECTION,
    MEMBER,
    MEMBER_DIALOG,
    OWNER,
    READ_ONLY,
    RESOURCE,
    SETTINGS_FORM,
    SIGNED_IN,
)
from tests.support.cast import make_user

PAGES = {
    "w/{workspace}/settings/general/delete": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/general/deploy-secret": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/general/deploy-secret/clear": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/general/sign-in/{requirement}": {"GET": OWNER, "POST": OWNER},
    # Outside any workspace
    "": {"GET": ANYONE},
    "healthz": {"GET": ANYONE},
    "setup/{setup_secret}": {},  # Nobody's, once there is a user.
    "join/{invitation_secret}": {"GET": ANYONE, "POST": ANYONE},
    "accounts/login/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/logout/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/inactive/": {"GET": ANYONE},
    "accounts/password/change/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "accounts/password/reset/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/password/reset/sent/": {"GET": ANYONE},
    "accounts/password/reset/{setup_secret}/{setup_secret}/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/second-factor/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "accounts/login/code/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/verify/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "accounts/sso/": {},  # Nobody's, without a provider.
    "accounts/sso/callback/": {},
    "install/{setup_secret}/{setup_secret}": {},  # Nobody's, without a ticket.
    "workspaces/join": {"GET": SIGNED_IN},  # A post needs an offer.
    "workspaces/new": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "terminal": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "settings/profiles/{profile_id}": READ_ONLY,
    # The workspace
    "w/{workspace}/": READ_ONLY,
    "w/{workspace}/get-started": READ_ONLY,
    "w/{workspace}/settings/general": SETTINGS_FORM,
    "w/{workspace}/settings/audit": {"GET": ADMIN},
    "w/{workspace}/settings/audit/export": {"GET": ADMIN},
    "w/{workspace}/settings/members": READ_ONLY,
    "w/{workspace}/settings/members/{user_id}/role": ADMIN_DIALOG,
    "w/{workspace}/settings/members/{user_id}/remove": ADMIN_DIALOG,
    "w/{workspace}/settings/members/invitations/new": ADMIN_DIALOG,
    "w/{workspace}/settings/members/invitations/{invitation_id}/revoke": {"POST": ADMIN},
    "w/{workspace}/settings/members/domains/open": {"GET": OWNER, "POST": OWNER},
    "w/{workspace}/settings/members/domains/{domain_id}/close": {"POST": OWNER},
    "w/{workspace}/settings/projects": READ_ONLY,
    "w/{workspace}/settings/projects/new": ADMIN_DIALOG,
    "w/{workspace}/settings/projects/{project}/edit": ADMIN_DIALOG,
    "w/{workspace}/settings/projects/{project}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/tokens": READ_ONLY,
    "w/{workspace}/settings/tokens/new": MEMBER_DIALOG,
    "w/{workspace}/settings/tokens/{token_id}/revoke": {"POST": MEMBER},
    "w/{workspace}/settings/tokens/service/new": ADMIN_DIALOG,
    "w/{workspace}/settings/tokens/service/{service_token_id}/revoke": {"POST": ADMIN},
}
API = {
    "workspace": {"GET": RESOURCE["GET"], "PATCH": RESOURCE["PATCH"]},
    "": {},
    "logins": {"POST": ANYONE},
    "logins/collect": {"POST": ANYONE},
    "openapi.json": {"GET": ANYONE},
    # The workspace
    "projects": COLLECTION,
    "projects/{project}": RESOURCE,
    "audit": {"GET": ADMIN},
    "audit/export": {"GET": ADMIN},
}


class Subjects:
    setup_secret = "0" * 64
    requirement = "any"

    @cached_property
    def invitation_secret(self):
        return invitation_create(self.owner, role=Role.MEMBER)

    @property
    def invitation_id(self):
        return open_invitation(self.invitation_secret).pk

    @property
    def domain_id(self):
        return self.owner.workspace.open_domains.create(name="example.com").pk

    @property
    def user_id(self):
        return member_add(make_user("colleague"), self.owner.workspace, Role.MEMBER).user.pk

    @property
    def project(self):
        return project_create(self.owner, name="website").name

    @property
    def service_token_id(self):
        service_token_issue(self.owner, name="deploys", scope=Scope.READ, days=1)
        return self.owner.workspace.service_tokens.get(name="deploys").pk

    @cached_property
    def token_id(self):
        token_create(self.holder, name="laptop", scope=Scope.READ, days=1)
        return self.holder.user.api_tokens.get(name="laptop").pk
