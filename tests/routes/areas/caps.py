from governor.spend.caps.services import cap_create
from tests.routes.roles import ADMIN_DIALOG, COLLECTION, READ_ONLY, RESOURCE

PAGES = {
    "w/{workspace}/caps": READ_ONLY,
    "w/{workspace}/caps/new": ADMIN_DIALOG,
    "w/{workspace}/caps/{cap_id}/edit": ADMIN_DIALOG,
    "w/{workspace}/caps/{cap_id}/delete": ADMIN_DIALOG,
}
API = {"caps": COLLECTION, "caps/{cap_id}": RESOURCE}


class Subjects:
    @property
    def cap_id(self):
        return cap_create(self.owner, scope="workspace", monthly_usd=100).pk
