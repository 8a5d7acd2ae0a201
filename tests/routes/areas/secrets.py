from capabilities.secrets.services import secret_put
from tests.routes.roles import ADMIN_DIALOG, COLLECTION, OWNER, READ_ONLY, RESOURCE

PAGES = {
    "w/{workspace}/settings/secrets": READ_ONLY,
    "w/{workspace}/settings/secrets/new": ADMIN_DIALOG,
    "w/{workspace}/settings/secrets/{secret_name}/replace": ADMIN_DIALOG,
    "w/{workspace}/settings/secrets/{secret_name}/delete": ADMIN_DIALOG,
    # Of the cast, only the owner holds host trust.
    "w/{workspace}/settings/members/{user_id}/host-trust": {"GET": OWNER, "POST": OWNER},
}
API = {"secrets": COLLECTION, "secrets/{secret_name}": RESOURCE}
BODIES = {"secrets/{secret_name}": {"value": "another"}}


class Subjects:
    @property
    def secret_name(self):
        return secret_put(self.owner, "API_TOKEN", "made-up").name
