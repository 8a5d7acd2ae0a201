"""The tool that a check means. A check on a name that no tool has could never fail."""

import re
from difflib import get_close_matches

from django.core.exceptions import ValidationError

from capabilities.catalogue import builtin_tools
from capabilities.models import ServerTool
from capabilities.tools import Tier, Tool

# What an agent CLI puts before a gateway tool's name: in a launched run, or once connected.
CLIENT_PREFIX = re.compile(r"^mcp__?(gw|agentsettings)__?")


class ToolNames:
    """A tool that is switched off counts too, because an agent may still try it."""

    def __init__(self, workspace_id: int) -> None:
        records = ServerTool.objects.filter(server__workspace=workspace_id)
        rows = records.values_list("server__name", "name", "tier")
        upstream = [Tool(f"{server}.{name}", Tier(tier)) for server, name, tier in rows]
        self._tools = [*builtin_tools.values(), *upstream]
        self._exact = {name: tool for tool in self._tools for name in (tool.alias, tool.name)}
        self._folded = {name.lower(): tool for name, tool in self._exact.items()}

    def find(self, written: str) -> Tool | None:
        for name in (written.strip(), CLIENT_PREFIX.sub("", written.strip())):
            if tool := self._exact.get(name) or self._folded.get(name.lower()):
                return tool
        return None

    def dotted(self, written: str, *, field: str) -> str:
        if tool := self.find(written):
            return tool.name
        alike = [tool.name for tool in self._tools if tool.name[:2] == written[:2].lower()]
        close = get_close_matches(written[:200], alike, n=1, cutoff=0.75)
        hint = f"Did you mean {close[0]}?" if close else "Checks see only the gateway's tools."
        raise ValidationError({field: f"No tool is named “{written}”. {hint}"})
