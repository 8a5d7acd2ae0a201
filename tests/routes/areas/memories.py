from capabilities.memories.services import memory_create
from tests.routes.roles import ADMIN_DIALOG, MEMBER, MEMBER_DIALOG, READ_ONLY, RESOURCE

PAGES = {
    "w/{workspace}/settings/agents/memory": READ_ONLY,
    "w/{workspace}/settings/agents/memory/new": MEMBER_DIALOG,
    "w/{workspace}/settings/agents/memory/{memory.pk}": ADMIN_DIALOG,
    "w/{workspace}/settings/agents/memory/{memory.pk}/delete": ADMIN_DIALOG,
}
API = {"memories": {"GET": MEMBER, "POST": MEMBER}, "memories/{memory.name}": RESOURCE}


class Subjects:
    @property
    def memory(self):
        return memory_create(self.owner, name="release-day", content="Tuesdays.")
