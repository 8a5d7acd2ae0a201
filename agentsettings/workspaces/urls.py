from allauth.account import views as allauth
from django.urls import path

from agentsettings.workspaces import api, people_api
from agentsettings.workspaces.scim import views as scim
from agentsettings.workspaces.views import (
    account,
    audit,
    entry,
    factors,
    general,
    get_started,
    members,
    teams,
    tokens,
)

accounts = [
    path("login/", allauth.login, name="account_login"),
    path("login/code/", factors.second_factor_code, name="second_factor_code"),
    path("logout/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("password/change/", account.change_password, name="account_change_password"),
    path("password/reset/", account.ask_to_reset, name="account_reset_password"),
    path("password/reset/sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path(
        "password/reset/<slug:uidb36>/<slug:key>/",
        account.reset_password,
        name="account_reset_password_from_key",
    ),
    path("second-factor/", factors.second_factor, name="second_factor"),
    path("verify/", account.verify_address, name="verify_address"),
    path("sso/", account.sso_start, name="sso"),
    path("sso/callback/", account.sso_callback, name="sso_callback"),
]

site_wide = [
    path("", entry.home, name="home"),
    path("setup/<str:secret>", entry.setup, name="setup"),
    path("join/<str:secret>", entry.join, name="join"),
    path("workspaces/new", entry.workspace_new, name="workspace_new"),
    path("workspaces/join", entry.workspace_join, name="workspace_join"),
    path("install/<str:ticket>/<str:filename>", get_started.package, name="package"),
    path("scim/v2/<path:path>", scim.endpoint, name="scim"),
    path("terminal", tokens.terminal_login, name="terminal_login"),
]

in_workspace = [
    path("", general.workspace_home, name="workspace"),
    path("get-started", get_started.get_started, name="get_started"),
    path("settings/general", general.general, name="general"),
    path("settings/general/pause", general.pause, name="pause"),
    path("settings/general/unpause", general.unpause, name="unpause"),
    path("settings/general/sign-in/<slug:name>", general.sign_in_require, name="sign_in_require"),
    path("settings/general/delete", general.workspace_delete, name="workspace_delete"),
    path("settings/general/deploy-secret", general.deploy_secret_set, name="deploy_secret_set"),
    path(
        "settings/general/deploy-secret/clear",
        general.deploy_secret_clear,
        name="deploy_secret_clear",
    ),
    path("settings/members", members.member_list, name="members"),
    path("settings/members/<int:user_id>/role", members.member_role, name="member_role"),
    path("settings/members/<int:user_id>/remove", members.member_remove, name="member_remove"),
    path("settings/members/<int:user_id>/host-trust", members.member_trust, name="member_trust"),
    path("settings/members/invitations/new", members.invitation_new, name="invitation_new"),
    path(
        "settings/members/invitations/<int:invitation_id>/revoke",
        members.invitation_revoke,
        name="invitation_revoke",
    ),
    path("settings/members/domains/open", members.domain_open, name="domain_open"),
    path(
        "settings/members/domains/<int:domain_id>/close",
        members.domain_close,
        name="domain_close",
    ),
    path("settings/members/scim/token", scim.token_new, name="scim_token_new"),
    path("settings/members/scim/turn-off", scim.turn_off, name="scim_turn_off"),
    path("settings/teams", teams.team_list, name="teams"),
    path("settings/teams/new", teams.team_new, name="team_new"),
    path("settings/teams/<int:team_id>/edit", teams.team_edit, name="team_edit"),
    path("settings/teams/<int:team_id>/delete", teams.team_delete, name="team_delete"),
    path("settings/projects", general.project_list, name="projects"),
    path("settings/projects/new", general.project_new, name="project_new"),
    path("settings/projects/<slug:name>/edit", general.project_edit, name="project_edit"),
    path("settings/projects/<slug:name>/delete", general.project_delete, name="project_delete"),
    path("settings/tokens", tokens.token_list, name="tokens"),
    path("settings/tokens/new", tokens.token_new, name="token_new"),
    path("settings/tokens/<int:token_id>/revoke", tokens.token_revoke, name="token_revoke"),
    path("settings/tokens/service/new", tokens.service_token_new, name="service_token_new"),
    path(
        "settings/tokens/service/<int:token_id>/revoke",
        tokens.service_token_revoke,
        name="service_token_revoke",
    ),
    path("settings/audit", audit.audit_log, name="audit"),
    path("settings/audit/export", audit.audit_export, name="audit_export"),
]

routers = [api.router, people_api.router]
