from django.urls import URLPattern, URLResolver, include, path

from capabilities.connections import api as connections_api
from capabilities.connections import views as connections
from capabilities.mcps import api as mcps_api
from capabilities.mcps import views as mcps
from capabilities.mcps.oauth import views as oauth
from capabilities.memories import api as memories_api
from capabilities.memories import views as memories
from capabilities.scripts import api as scripts_api
from capabilities.scripts import views as scripts
from capabilities.secrets import api as secrets_api
from capabilities.secrets import views as secrets
from capabilities.skills import api as skills_api
from capabilities.skills import file_views as skill_files
from capabilities.skills import views as skills

skill_file_pages = [
    path("files", skill_files.browse, name="skill_files"),
    path("files/<path:path>", skill_files.browse, name="skill_file"),
    path("add-file", skill_files.add, name="skill_file_add"),
    path("download/<path:path>", skill_files.download, name="skill_file_download"),
    path("replace/<path:path>", skill_files.replace, name="skill_file_replace"),
    path("run-bit/<path:path>", skill_files.set_run_bit, name="skill_file_run_bit"),
    path("delete/<path:path>", skill_files.delete, name="skill_file_delete"),
]

below_a_server = [
    path("enable", mcps.enable, name="mcp_enable"),
    path("disable", mcps.disable, name="mcp_disable"),
    path("configure", mcps.configure, name="mcp_configure"),
    path("audience", mcps.audience, name="mcp_audience"),
    path("who-signs-in", mcps.who_signs_in, name="mcp_who_signs_in"),
    path("sign-in", oauth.start, name="mcp_sign_in"),
    path("signed-in", oauth.callback, name="mcp_signed_in"),
    path("sign-out", oauth.sign_out, name="mcp_sign_out"),
    path("client.json", oauth.client_document, name="mcp_client_document"),
    path("connect", mcps.connect, name="mcp_connect"),
    path("test", mcps.check, name="mcp_test"),
    path("edit", mcps.edit, name="mcp_edit"),
    path("delete", mcps.delete, name="mcp_delete"),
    path("tools/<int:tool_id>", mcps.tool_edit, name="mcp_tool"),
    path("tools/<int:tool_id>/accept", mcps.tool_accept, name="mcp_tool_accept"),
]


in_workspace: list[URLPattern | URLResolver] = [
    path("settings/agents/mcps", mcps.tab, name="mcps"),
    path("settings/agents/mcp-groups/<group>/enable", mcps.group_enable, name="mcp_group_enable"),
    path(
        "settings/agents/mcp-groups/<group>/disable", mcps.group_disable, name="mcp_group_disable"
    ),
    path("settings/agents/mcps/<slug:name>", mcps.detail, name="mcp"),
    path("settings/agents/mcps/<slug:name>/", include(below_a_server)),
    path("connections", connections.connection_list, name="connections"),
    path("connections/<slug:name>/allow", connections.connection_allow, name="connection_allow"),
    path("connections/<slug:name>/end", connections.connection_end, name="connection_end"),
    path(
        "personal-secrets/<slug:name>/delete",
        connections.secret_delete,
        name="personal_secret_delete",
    ),
    path("settings/secrets", secrets.secret_list, name="secrets"),
    path("settings/secrets/new", secrets.secret_new, name="secret_new"),
    path("settings/secrets/<slug:name>/replace", secrets.secret_replace, name="secret_replace"),
    path("settings/secrets/<slug:name>/delete", secrets.secret_delete, name="secret_delete"),
    path("settings/agents/skills", skills.gallery, name="skills"),
    path("settings/agents/skills/new", skills.skill_new, name="skill_new"),
    path("settings/agents/skills/preview", skills.preview, name="skill_preview"),
    path("settings/agents/skills/export", skills.export_all, name="skills_export"),
    path("settings/agents/skills/<slug:name>/edit", skills.editor, name="skill"),
    path("settings/agents/skills/<slug:name>/export", skills.export_one, name="skill_export"),
    path("settings/agents/skills/<slug:name>/delete", skills.skill_delete, name="skill_delete"),
    path("settings/agents/skills/<slug:name>/", include(skill_file_pages)),
    path("settings/agents/memory", memories.memory_list, name="memories"),
    path("settings/agents/memory/new", memories.memory_new, name="memory_new"),
    path("settings/agents/memory/<int:memory_id>", memories.memory_edit, name="memory_edit"),
    path(
        "settings/agents/memory/<int:memory_id>/delete",
        memories.memory_delete,
        name="memory_delete",
    ),
    path("settings/agents/scripts", scripts.script_list, name="scripts"),
    path("settings/agents/scripts/new", scripts.script_new, name="script_new"),
    path("settings/agents/scripts/<slug:name>/edit", scripts.script_edit, name="script_edit"),
    path("settings/agents/scripts/<slug:name>/delete", scripts.script_delete, name="script_delete"),
]

routers = [
    mcps_api.router,
    secrets_api.router,
    connections_api.router,
    skills_api.router,
    memories_api.router,
    scripts_api.router,
]
