from capabilities.scripts.services import script_create
from tests.routes.roles import ADMIN_DIALOG, COLLECTION, OWNER, READ_ONLY, RESOURCE

# Of the cast, only the owner holds host trust.
TRUSTED_DIALOG = {"GET": OWNER, "POST": OWNER}

PAGES = {
    "w/{workspace}/settings/agents/scripts": READ_ONLY,
    "w/{workspace}/settings/agents/scripts/new": TRUSTED_DIALOG,
    "w/{workspace}/settings/agents/scripts/{script_name}/edit": TRUSTED_DIALOG,
    "w/{workspace}/settings/agents/scripts/{script_name}/delete": ADMIN_DIALOG,
}
API = {"scripts": COLLECTION, "scripts/{script_name}": RESOURCE | {"PATCH": OWNER}}


class Subjects:
    @property
    def script_name(self):
        return script_create(self.owner, name="greet", body="echo hello").name
