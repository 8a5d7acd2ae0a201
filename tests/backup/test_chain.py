import json

import pytest

pytestmark = pytest.mark.processes


def test_the_chain_holds_through_postgresql_and_back_under_new_keys(site, tmp_path):
    moved, source, back = site("postgresql"), site("sqlite"), site("sqlite")
    source.migrate()
    source.call("fill", "sealed")
    heads = []
    for restores, (old, new) in enumerate([(source, moved), (moved, back)], 1):
        old.run("backup", file := tmp_path / f"{restores}.zip")
        new.run("restore", file)
        problems, events, now = json.loads(new.call("seal_and_verify", "sealed"))
        assert (problems, events, now[: len(heads)]) == ([], 5 + restores, heads)
        heads = now
