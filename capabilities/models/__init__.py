from capabilities.models.capability import (
    Capability,
    Group,
    Health,
    McpServer,
    ServerTool,
    Sharing,
    SignIn,
    Skill,
    SkillFile,
)
from capabilities.models.memory import Memory, MemoryKind, MemoryScope
from capabilities.models.oauth import OAuthGrant
from capabilities.models.script import Script
from capabilities.models.secret import PersonalSecret, Secret

__all__ = [
    "Capability",
    "Group",
    "Health",
    "McpServer",
    "Memory",
    "MemoryKind",
    "MemoryScope",
    "OAuthGrant",
    "PersonalSecret",
    "Script",
    "Secret",
    "ServerTool",
    "Sharing",
    "SignIn",
    "Skill",
    "SkillFile",
]
