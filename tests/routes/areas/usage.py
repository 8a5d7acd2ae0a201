from tests.routes.roles import READ_ONLY

PAGES = {"w/{workspace}/usage": READ_ONLY, "w/{workspace}/usage/export": READ_ONLY}
API = {"usage": READ_ONLY, "usage/export": READ_ONLY}
