import re

from django.core.management import call_command

from agentsettings.common.validation import validate
from capabilities.mcps import presets
from capabilities.models import Group, McpServer
from capabilities.secrets.references import referenced_names


def test_a_new_workspace_has_every_group_and_has_connected_nothing(workspace):
    servers = McpServer.objects.filter(workspace=workspace)
    assert {server.group for server in servers} == set(Group.values) - {Group.CUSTOM}
    for server in servers:
        validate(server)
        assert (server.built_in, server.connected_at, server.host_trusted) == (True, None, False)
    needs_setup = {server.name for server in servers if not server.enabled}
    assert needs_setup == {"github", "gitlab", "sentry", "grafana"}


def test_packages_are_pinned_and_no_secret_goes_beside_the_agent():
    for preset in presets.PRESETS:
        if "command" in preset.config:
            assert any(re.search(r"@\d+\.\d+\.\d+$", arg) for arg in preset.config["args"])
        assert not (preset.beside_agent and referenced_names(preset.config))


def test_an_upgrade_adds_new_presets_and_keeps_what_admins_changed(workspace):
    servers = McpServer.objects.filter(workspace=workspace)
    servers.filter(name="sentry").delete()
    servers.filter(name="context7").update(enabled=False, config={"url": "https://docs.example"})
    call_command("migrate", verbosity=0)
    assert servers.count() == len(presets.PRESETS)
    changed = servers.get(name="context7")
    assert (changed.enabled, changed.config) == (False, {"url": "https://docs.example"})
