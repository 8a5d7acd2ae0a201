from tests.routes.roles import ADMIN

API = {"profiles/{profile}/rollout": {"GET": ADMIN, "POST": ADMIN, "DELETE": ADMIN}}
BODIES = {"profiles/{profile}/rollout": {"changes": {"persona": "New"}, "percent": 20}}
