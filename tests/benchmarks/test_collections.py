"""How much of real collections one `agentsettings import` brings in, each into a new workspace.

COLLECTIONS names a folder with a folder for each. `tools/collections FOLDER` fetches ours.
With COLLECTIONS_DETAILS, each item's outcome is also written into that folder.
"""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from profiles.formats.exporting import export
from tests.benchmarks.census import things_in

pytestmark = pytest.mark.benchmark

FOLDER = os.environ.get("COLLECTIONS")
COLLECTIONS = sorted(Path(FOLDER).iterdir()) if FOLDER else []
# From the best to the worst. `misread` was reported with no loss, but is not all in the workspace.
OUTCOMES = ["whole", "cosmetic", "lossy", "misread", "failed"]
# A name is imported once. The other files that define it are left out of the share.
REPEATS = {"A copy of": "copy", "A version,": "version"}
# A file may not approve calls here. That stays a loss, so its share is shown separately.
BY_DESIGN = "Its allowed-tools approve nothing"


@pytest.fixture(scope="module")
def counts(report):
    counts = defaultdict(Counter)
    yield counts
    for by, title in enumerate(["Collection", "Kind"]):
        rows = defaultdict(Counter)
        for key, counted in counts.items():
            rows[key[by]] += counted
        rows["All"] = sum(counts.values(), Counter())
        report(f"Imports by {title.lower()}", [{title: k, **row(c)} for k, c in rows.items()])


def row(counted):
    good, items = counted["whole"] + counted["cosmetic"], sum(counted[each] for each in OUTCOMES)
    return {
        "Items": items,
        **{each.title(): counted[each] for each in OUTCOMES},
        "Whole or cosmetic": f"{good / max(items, 1):.1%}",
        "With allowed-tools set aside": f"{(good + counted['by design']) / max(items, 1):.1%}",
        **{each.title(): counted[each] for each in REPEATS.values()},
        "Uncounted": counted["uncounted"],
    }


def outcome(item, is_stored):
    if item["status"] in {"skipped", "failed"}:
        return next(
            (r for start, r in REPEATS.items() if item["notes"][0].startswith(start)), "failed"
        )
    if item["losses"]:
        return "lossy"
    return "misread" if not is_stored else "cosmetic" if item["notes"] else "whole"


@pytest.mark.parametrize("folder", COLLECTIONS, ids=lambda folder: folder.name)
def test_nothing_is_misread(folder, server, api, owner, counts):
    environment = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
    result = CliRunner().invoke(main, ["import", str(folder), "--json"], env=environment)
    reported = defaultdict(list)
    for item in json.loads(result.stdout)["items"]:
        reported[item["path"]].append(item)
    stored = set(export(owner, "native", None).files.values())
    lines = {line.strip() for each in stored for line in each.decode(errors="replace").splitlines()}

    misread, details = [], []
    for thing in things_in(folder):
        is_stored = thing.prose() in lines and all(
            p.read_bytes() in stored for p in thing.bundled()
        )
        items = reported[str(thing.path)]
        if not items:  # Codex's config.toml may take an agent's file as part of itself.
            configured = reported[str(thing.path.parent.parent / "config.toml")]
            items = [i for i in configured if i["name"].replace("_", "-") == thing.path.stem]
        items = [item for item in items if item["kind"] == thing.kind or len(items) == 1]
        found = [outcome(item, is_stored) for item in items]
        found = sorted(found, key=lambda each: each != "failed")[: thing.count]
        found += ["failed"] * (thing.count - len(found))
        counts[folder.name, thing.kind].update(found)
        losses = [loss for item in items for loss in item["losses"]]
        if found == ["lossy"] and is_stored and all(each.startswith(BY_DESIGN) for each in losses):
            counts[folder.name, thing.kind]["by design"] += 1
        misread += [thing.path] * ("misread" in found)
        details.append({"path": str(thing.path), "kind": thing.kind, "as": found, "items": items})
    # What arrived although the census does not know it may have been mistaken for something.
    known = {detail["path"] for detail in details}
    for item in (item for path in reported.keys() - known for item in reported[path]):
        if item["status"] == "created":
            counts[folder.name, item["kind"]]["uncounted"] += 1
    if out := os.environ.get("COLLECTIONS_DETAILS"):
        Path(out, f"{folder.name}.json").write_text(json.dumps([details, reported], indent=1))
    assert not misread
