import os
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

from capabilities.mcps.placeholders import for_this_machine
from capabilities.mcps.presets import PRESETS
from capabilities.models import McpServer

CONFIGS = {preset.name: preset.config for preset in PRESETS}


@pytest.mark.parametrize(
    ("browser", "user", "added"),
    [
        ("firefox", 1000, []),
        ("chromium", 1000, ["--executable-path={}/chromium"]),
        ("google-chrome", 0, ["--executable-path={}/google-chrome", "--no-sandbox"]),
    ],
)
def test_playwright_gets_the_machines_browser_and_keeps_its_sandbox_where_it_can(
    tmp_path, monkeypatch, browser, user, added
):
    (tmp_path / browser).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: user)
    args = for_this_machine(CONFIGS["playwright"], tmp_path)["args"]
    assert args[args.index("--isolated") + 1 :] == [each.format(tmp_path) for each in added]


def test_other_braces_stay_as_typed():
    config = {"command": "x", "args": ["{{other}}", "${checkout}", "", "{{checkout}}/a"]}
    filled = for_this_machine(config, Path("/{{browser}}"))
    assert filled["args"] == ["{{other}}", "${checkout}", "", "/{{browser}}/a"]


def test_stored_presets_gain_them_unless_they_were_edited(workspace):
    migration = import_module("capabilities.migrations.0002_presets_fit_the_machine")
    servers = McpServer.objects.filter(workspace=workspace, name__in=migration.CHANGES)
    for name, (old, _) in migration.CHANGES.items():
        servers.filter(name=name).update(config=old)
    migration.add_placeholders(apps, None)
    assert [server.config == CONFIGS[server.name] for server in servers] == [True] * 3

    edited = migration.GIT | {"timeout": 5}
    servers.filter(name="git").update(config=edited)
    migration.add_placeholders(apps, None)
    assert servers.get(name="git").config == edited
