"""Who may use each route: the least role for each method that it serves."""

ANYONE, SIGNED_IN, MEMBER, ADMIN, OWNER = range(5)

READ_ONLY = {"GET": MEMBER}
SETTINGS_FORM = {"GET": MEMBER, "POST": ADMIN}
MEMBER_DIALOG = {"GET": MEMBER, "POST": MEMBER}
ADMIN_DIALOG = {"GET": ADMIN, "POST": ADMIN}
COLLECTION = {"GET": MEMBER, "POST": ADMIN}
RESOURCE = {"GET": MEMBER, "PATCH": ADMIN, "DELETE": ADMIN}

PAGES = {
    # Outside any workspace
    "": {"GET": ANYONE},
    "healthz": {"GET": ANYONE},
    "setup/{setup_secret}": {},  # Nobody's, once there is a user.
    "join/{invitation_secret}": {"GET": ANYONE, "POST": ANYONE},
    "accounts/login/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/logout/": {"GET": ANYONE, "POST": ANYONE},
    "accounts/inactive/": {"GET": ANYONE},
    "accounts/password/change/": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "workspaces/new": {"GET": SIGNED_IN, "POST": SIGNED_IN},
    "settings/profiles/{profile_id}": READ_ONLY,
    # The workspace
    "w/{workspace}/": READ_ONLY,
    "w/{workspace}/settings/general": SETTINGS_FORM,
    "w/{workspace}/settings/audit": {"GET": ADMIN},
    "w/{workspace}/settings/members": READ_ONLY,
    "w/{workspace}/settings/members/{user_id}/role": ADMIN_DIALOG,
    "w/{workspace}/settings/members/{user_id}/remove": ADMIN_DIALOG,
    "w/{workspace}/settings/members/invitations/new": ADMIN_DIALOG,
    "w/{workspace}/settings/members/invitations/{invitation_id}/revoke": {"POST": ADMIN},
    "w/{workspace}/settings/projects": READ_ONLY,
    "w/{workspace}/settings/projects/new": ADMIN_DIALOG,
    "w/{workspace}/settings/projects/{project}/edit": ADMIN_DIALOG,
    "w/{workspace}/settings/projects/{project}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/tokens": READ_ONLY,
    "w/{workspace}/settings/tokens/new": MEMBER_DIALOG,
    "w/{workspace}/settings/tokens/{token_id}/revoke": {"POST": MEMBER},
    # Profiles
    "w/{workspace}/settings/agents/profiles": SETTINGS_FORM,
    "w/{workspace}/settings/agents/profiles/preview": {"POST": MEMBER},
    "w/{workspace}/settings/agents/import": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/models": READ_ONLY,
    "w/{workspace}/settings/agents/models/new": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/models/{agent}/{model_id}": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}": SETTINGS_FORM,
    "w/{workspace}/settings/profiles/{profile_id}/raw": SETTINGS_FORM,
    "w/{workspace}/settings/profiles/{profile_id}/versions": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/versions/{number}": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/versions/{number}/restore": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}/avatar.png": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/preview": {"POST": MEMBER},
    "w/{workspace}/settings/profiles/{profile_id}/duplicate": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/promote": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}/connect": MEMBER_DIALOG,
    # Runs
    "w/{workspace}/runs": READ_ONLY,
    "w/{workspace}/runs/{run_id}": READ_ONLY,
    "w/{workspace}/runs/{run_id}/cancel": {"POST": MEMBER},
}

API = {
    "": {},
    "openapi.json": {"GET": ANYONE},
    # The workspace
    "projects": COLLECTION,
    "projects/{project}": RESOURCE,
    "audit": {"GET": ADMIN},
    # Profiles
    "profiles": COLLECTION,
    "profiles/{profile}": RESOURCE,
    "profiles/{profile}/promote": {"POST": ADMIN},
    "profiles/{profile}/versions": READ_ONLY,
    "profiles/{profile}/access": READ_ONLY,
    "models": READ_ONLY,
    "import": {"POST": ADMIN},
    # Runs
    "runs": {"GET": MEMBER, "POST": MEMBER},
    "runs/{run_id}": READ_ONLY,
    "runs/{run_id}/finish": {"POST": MEMBER},
    "runs/{run_id}/cancel": {"POST": MEMBER},
}

# Valid bodies, for the routes that read theirs before they look for their object.
BODIES = {"runs/{run_id}/finish": {"status": "failed"}}
