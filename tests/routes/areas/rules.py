from profiles.rules.services import rule_create
from tests.routes.roles import ADMIN, COLLECTION, MEMBER, RESOURCE

API = {
    "rules": COLLECTION,
    "rules/replay": {"POST": ADMIN},
    "rules/{rule_name}": RESOURCE,
    "profiles/{profile}/explain": {"POST": MEMBER},
    "workspace/pause": {"POST": ADMIN},
    "workspace/unpause": {"POST": ADMIN},
}
RULE = {"name": "no-web", "effect": "deny", "tools": ["native.web"]}
BODIES = {
    "rules": RULE,
    "rules/replay": RULE,
    "profiles/{profile}/explain": {"tool": "memory.search"},
}


class Subjects:
    @property
    def rule_name(self):
        values = {"name": "no-gh", "effect": "deny", "tools": ["gh.*"]}
        return rule_create(self.owner, values).name
