"""A workspace's tools and servers as of one revision, shared by all its runs' sessions."""

from functools import cached_property

from agentsettings.workspaces.models import Workspace
from capabilities.catalogue import tools_of
from capabilities.models import McpServer, Script
from capabilities.tools import Tool
from capabilities.upstream.errors import UpstreamError
from capabilities.upstream.targets import Target, target_of


class Toolbox:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace_id, self.revision = workspace.pk, workspace.revision
        self.tools = tools_of(workspace)
        self.secrets = workspace.secrets.to_mask()
        self._by_name = {name: tool for tool in self.tools for name in (tool.alias, tool.name)}
        self._targets: dict[int, Target] = {}

    @cached_property
    def scripts(self) -> dict[str, Script]:
        """Reads the database the first time."""
        scripts = Script.objects.filter(workspace_id=self.workspace_id)
        return {script.name: script for script in scripts}

    def find(self, name: str) -> Tool | None:
        return self._by_name.get(name)

    def target(self, server_id: int) -> Target:
        """Reads the database the first time."""
        if server_id not in self._targets:
            server = McpServer.objects.filter(pk=server_id).first()
            if server is None:
                raise UpstreamError("It has just been deleted.")
            self._targets[server_id] = target_of(server)
        return self._targets[server_id]
