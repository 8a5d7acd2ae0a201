from profiles.services.library import preset_put
from tests.routes.roles import ADMIN, ADMIN_DIALOG, MEMBER, READ_ONLY, SETTINGS_FORM

PAGES = {
    "w/{workspace}/settings/profiles/{profile_id}/prompt": SETTINGS_FORM,
    "w/{workspace}/settings/agents/prompts": READ_ONLY,
    "w/{workspace}/settings/agents/prompts/new": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/prompts/{preset_id}": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/prompts/{preset_id}/delete": {"POST": ADMIN},
    "w/{workspace}/runs/{run_id}/actions/{number}": {"POST": MEMBER},
}
API = {}


class Subjects:
    @property
    def preset_id(self):
        return preset_put(self.owner, "Terse", "Be terse.").pk
