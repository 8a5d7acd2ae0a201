from capabilities.skills.services import skill_create
from tests.routes.roles import ADMIN, ADMIN_DIALOG, COLLECTION, READ_ONLY, RESOURCE, SETTINGS_FORM

PAGES = {
    "w/{workspace}/settings/agents/skills": READ_ONLY,
    "w/{workspace}/settings/agents/skills/new": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/skills/preview": {"POST": ADMIN},
    "w/{workspace}/settings/agents/skills/export": READ_ONLY,
    "w/{workspace}/settings/agents/skills/{skill_name}/edit": SETTINGS_FORM,
    "w/{workspace}/settings/agents/skills/{skill_name}/export": READ_ONLY,
    "w/{workspace}/settings/agents/skills/{skill_name}/delete": ADMIN_DIALOG,
}
API = {
    "skills": COLLECTION,
    "skills.zip": READ_ONLY,
    "skills/{skill_name}": RESOURCE,
    "skills/{skill_name}/export": READ_ONLY,
}


class Subjects:
    @property
    def skill_name(self):
        return skill_create(self.owner, name="release-notes").name
