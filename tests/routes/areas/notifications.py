from agentsettings.common import vault
from tests.routes.roles import ADMIN_DIALOG, COLLECTION, READ_ONLY

PAGES = {
    "w/{workspace}/settings/notifications": READ_ONLY,
    "w/{workspace}/settings/notifications/new": ADMIN_DIALOG,
    "w/{workspace}/settings/notifications/{channel_id}/test": {"POST": ADMIN_DIALOG["POST"]},
    "w/{workspace}/settings/notifications/{channel_id}/delete": ADMIN_DIALOG,
}
API = {"channels": {"GET": COLLECTION["GET"]}}


class Subjects:
    @property
    def channel_id(self):
        """Its URL leads nowhere, so a test of it fails without connecting."""
        channels = self.owner.workspace.channels
        return channels.create(name="Ops", service="webhook", ciphertext=vault.encrypt("none")).pk
