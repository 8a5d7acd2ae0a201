from tests.routes.roles import ADMIN, READ_ONLY

PAGES = {
    "w/{workspace}/overview": READ_ONLY,
    "w/{workspace}/overview/refused": READ_ONLY,
    "w/{workspace}/overview/people": {"GET": ADMIN},
    "w/{workspace}/overview/machines": READ_ONLY,
}
