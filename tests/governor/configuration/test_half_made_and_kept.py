import json

import pytest

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.services.workspaces import workspace_create
from capabilities.mcps.services import server_save
from capabilities.secrets.services import secret_put
from governor.configuration.kinds import read_things
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.services.editing import original_of
from tests.support.cast import make_user
from tests.support.foreign_profiles import TAVERN, bring

HUB = "mcps/hub/mcp.agentsettings.json"


def store(actor, files):
    things, problems = read_things([SourceFile(*file) for file in files.items()])
    assert problems == []
    for thing in things:
        thing.kind.save(actor, thing)


def test_a_half_made_server_and_a_kept_preset_survive_apply_and_import(owner):
    sample = {"env": {"TOKEN": "${{ secrets.TOKEN }}"}}
    server_save(owner, name="hub", config=sample, enabled=True)
    package = {"version": 1, "items": [{"profile": TAVERN}]}
    bring(owner, {"a.json": {"extensions": {"tauritavern": {"agentProfiles": package}}}})
    files = export(owner, "native").files
    preset = original_of(owner.workspace.profiles.get(slug="scout"))
    assert (json.loads(files[HUB])["config"], preset[0]) == (sample, "a.json")

    applied, imported = (workspace_create(make_user(name), name=name) for name in ("ann", "bob"))
    store(applied, files)
    import_files(imported, [SourceFile(*file) for file in files.items()], dry_run=False)
    for actor in (applied, imported):
        assert export(actor, "native").files[HUB] == files[HUB]
        assert original_of(actor.workspace.profiles.get(slug="scout")) == preset
    secret_put(applied, "TOKEN", "hunter22")
    with pytest.raises(Conflict, match="no command yet"):
        store(applied, {HUB: json.dumps(json.loads(files[HUB]) | {"enabled": True}).encode()})
