from tests.routes.roles import MEMBER, READ_ONLY

PAGES = {
    "w/{workspace}/get-started/progress": READ_ONLY,
    "w/{workspace}/settings/machines": READ_ONLY,
    "w/{workspace}/settings/machines/{machine_id}/revoke": {"POST": MEMBER},
}
