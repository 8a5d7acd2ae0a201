"""Who gets a server, and whether its results are masked."""

from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_enable, server_save, server_update
from profiles.access.changes import noticing
from profiles.formats.exporting import export
from profiles.formats.native.servers import UNMASKED as UNMASKED_NOTE
from tests.profiles.formats.test_native import bring

COMMAND = {"command": "none"}
UNMASKED = "results from wiki with their credentials unmasked"


def gained(owner, service, **values):
    with noticing(owner) as widening:
        service(owner, "wiki", **values)
    return widening.gains


def test_loosening_either_widens_and_tightening_does_not(owner):
    wiki = server_save(owner, name="wiki", config=COMMAND, enabled=True)
    wiki.tools.create(name="find", tier="read", definition={})
    assert gained(owner, server_update, named_only=True) == []
    assert gained(owner, server_update, mask_results=False) == [UNMASKED]
    assert gained(owner, server_update, named_only=False) == ["wiki.find"]
    assert gained(owner, server_update, mask_results=True) == []

    server_update(owner, "wiki", enabled=False, mask_results=False)
    assert UNMASKED in gained(owner, server_enable)


def test_an_export_keeps_both(api, owner, outsider):
    chosen = {"named_only": True, "mask_results": False}
    api.post("/mcps", {"name": "wiki", "config": COMMAND, "enabled": False, **chosen})
    api.patch("/mcps/context7", {"named_only": True})
    files = export(owner, "native").files

    assert UNMASKED_NOTE in [note for item in bring(outsider, files) for note in item.notes]
    wiki, preset = (server_named(outsider, name) for name in ("wiki", "context7"))
    assert (wiki.named_only, wiki.mask_results) == (True, False)
    assert (preset.named_only, preset.mask_results) == (True, True)
