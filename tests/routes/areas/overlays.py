from tests.routes.roles import ADMIN, ADMIN_DIALOG, MEMBER, MEMBER_DIALOG, READ_ONLY

PROFILE = "w/{workspace}/settings/profiles/{profile_id}"

PAGES = {
    f"{PROFILE}/overlays": READ_ONLY,
    f"{PROFILE}/overlays/personal": MEMBER_DIALOG,
    f"{PROFILE}/overlays/projects/{{project}}": ADMIN_DIALOG,
    f"{PROFILE}/activate": {"POST": MEMBER},
    f"{PROFILE}/accept-auto": {"POST": ADMIN},
    "w/{workspace}/settings/agents/profiles/deactivate": {"POST": MEMBER},
}
API = {
    "profiles/{profile}/overlays": READ_ONLY,
    "profiles/{profile}/overlays/resolved": READ_ONLY,
    "profiles/{profile}/overlays/personal": {"PATCH": MEMBER, "DELETE": MEMBER},
    "profiles/{profile}/overlays/projects/{project}": {"PATCH": ADMIN, "DELETE": ADMIN},
    "runs/{run_id}/checkout-overlay": {"POST": MEMBER},
}
