from django.urls import URLPattern, URLResolver, include, path

from capabilities.mcps.views import actions, server, tab

below_a_server = [
    path("enable", actions.enable, name="mcp_enable"),
    path("disable", actions.disable, name="mcp_disable"),
    path("configure", actions.configure, name="mcp_configure"),
    path("connect", actions.connect, name="mcp_connect"),
    path("test", server.check, name="mcp_test"),
    path("edit", server.edit, name="mcp_edit"),
    path("delete", server.delete, name="mcp_delete"),
    path("tools/<int:tool_id>", server.tool_edit, name="mcp_tool"),
    path("tools/<int:tool_id>/accept", server.tool_accept, name="mcp_tool_accept"),
]

in_workspace: list[URLPattern | URLResolver] = [
    path("settings/agents/mcps", tab.tab, name="mcps"),
    path("settings/agents/mcp-groups/<group>/enable", tab.group_enable, name="mcp_group_enable"),
    path("settings/agents/mcp-groups/<group>/disable", tab.group_disable, name="mcp_group_disable"),
    path("settings/agents/mcps/<slug:name>", server.detail, name="mcp"),
    path("settings/agents/mcps/<slug:name>/", include(below_a_server)),
]
