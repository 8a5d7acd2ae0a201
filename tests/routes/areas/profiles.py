from functools import cached_property

from profiles.services.editing import Attachments, profile_create
from tests.routes.roles import (
    ADMIN,
    ADMIN_DIALOG,
    COLLECTION,
    MEMBER,
    MEMBER_DIALOG,
    READ_ONLY,
    RESOURCE,
    SETTINGS_FORM,
)
from tests.support.images import picture

PAGES = {
    "w/{workspace}/settings/agents/profiles": SETTINGS_FORM,
    "w/{workspace}/settings/agents/profiles/preview": {"POST": MEMBER},
    "w/{workspace}/settings/agents/profiles/options": READ_ONLY,
    "w/{workspace}/settings/agents/import": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/import/progress": {"GET": ADMIN},
    "w/{workspace}/settings/agents/export": {"GET": ADMIN},
    "w/{workspace}/settings/agents/models": READ_ONLY,
    "w/{workspace}/settings/agents/models/new": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/models/{agent}/{model_id}": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}": SETTINGS_FORM,
    "w/{workspace}/settings/profiles/{profile_id}/raw": SETTINGS_FORM,
    "w/{workspace}/settings/profiles/{profile_id}/json": SETTINGS_FORM,
    "w/{workspace}/settings/profiles/{profile_id}/access": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/impact": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/versions": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/versions/{number}": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/versions/{number}/restore": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}/avatar.png": READ_ONLY,
    "w/{workspace}/settings/profiles/{profile_id}/preview": {"POST": MEMBER},
    "w/{workspace}/settings/profiles/{profile_id}/duplicate": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/customise": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/promote": {"POST": ADMIN},
    "w/{workspace}/settings/profiles/{profile_id}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/profiles/{profile_id}/connect": MEMBER_DIALOG,
}
API = {
    "profiles": COLLECTION,
    "profiles/{profile}": RESOURCE,
    "profiles/{profile}/promote": {"POST": ADMIN},
    "profiles/{profile}/teams": {"GET": MEMBER, "PATCH": ADMIN},
    "profiles/{profile}/versions": READ_ONLY,
    "profiles/{profile}/access": READ_ONLY,
    "models": READ_ONLY,
    "import": {"POST": ADMIN},
    "import/progress": {"GET": ADMIN},
    "export": {"GET": ADMIN},
}
BODIES = {"profiles/{profile}/teams": {"teams": []}}


class Subjects:
    agent = "claude"
    model_id = "claude-sonnet-5-5"
    number = 1

    @cached_property
    def _profile(self):
        return profile_create(self.owner, {"name": "Helper"}, attachments=Attachments(picture()))

    @property
    def profile(self):
        return self._profile.slug

    @property
    def profile_id(self):
        return self._profile.pk
