from tests.routes.roles import ADMIN

PAGES = {}
API = {"plan": {"POST": ADMIN}, "apply": {"POST": ADMIN}}
