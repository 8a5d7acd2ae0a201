from capabilities.skills.files import Upload, skill_file_put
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
    "w/{workspace}/settings/agents/skills/{skill_name}/files": READ_ONLY,
    "w/{workspace}/settings/agents/skills/{skill_name}/add-file": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/skills/{skill_name}/files/{skill_file}": READ_ONLY,
    "w/{workspace}/settings/agents/skills/{skill_name}/download/{skill_file}": READ_ONLY,
    "w/{workspace}/settings/agents/skills/{skill_name}/replace/{skill_file}": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/skills/{skill_name}/run-bit/{skill_file}": {"POST": ADMIN},
    "w/{workspace}/settings/agents/skills/{skill_name}/delete/{skill_file}": ADMIN_DIALOG,
}
API = {
    "skills": COLLECTION,
    "skills.zip": READ_ONLY,
    "skills/{skill_name}": RESOURCE,
    "skills/{skill_name}/export": READ_ONLY,
    "skills/{skill_name}/files": COLLECTION,
    "skills/{skill_name}/files/{skill_file}": RESOURCE,
}
BODIES = {
    "skills/{skill_name}/files": {"file": b"ls"},
    "skills/{skill_name}/files/{skill_file}": {"executable": True},
}


class Subjects:
    @property
    def skill_name(self):
        return skill_create(self.owner, name="release-notes").name

    @property
    def skill_file(self):
        return skill_file_put(self.owner, "release-notes", "scripts/go.sh", Upload(b"ls")).path
