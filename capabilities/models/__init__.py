from capabilities.models.capability import (
    Capability,
    Group,
    Health,
    McpServer,
    ServerTool,
    Sharing,
    Skill,
)
from capabilities.models.memory import Memory, MemoryKind, MemoryScope
from capabilities.models.script import Script
from capabilities.models.secret import Secret

__all__ = [
    "Capability",
    "Group",
    "Health",
    "McpServer",
    "Memory",
    "MemoryKind",
    "MemoryScope",
    "Script",
    "Secret",
    "ServerTool",
    "Sharing",
    "Skill",
]
