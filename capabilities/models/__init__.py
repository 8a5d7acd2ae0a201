from capabilities.models.capability import Capability, Group, Health, McpServer, ServerTool, Skill
from capabilities.models.secret import Secret

__all__ = ["Capability", "Group", "Health", "McpServer", "Secret", "ServerTool", "Skill"]
