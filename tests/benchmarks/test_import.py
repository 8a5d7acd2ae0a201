"""How long a large collection of subagents takes to import, from the command to the report.

`agentsettings import` sends 500 generated files to a real server. Its time for one file is reported
beside that.
"""

import time

import pytest

from tests.benchmarks.subagents import subagents
from tests.support.commands import agentsettings

pytestmark = pytest.mark.benchmark

FILES, MOST_SECONDS = 500, 10


def test_500_subagents_import_in_under_ten_seconds(deployed, tmp_path, report):
    def seconds_to_import(name, count):
        folder = tmp_path / name
        folder.mkdir()
        for file, text in subagents(name, count).items():
            (folder / file).write_text(text)
        start = time.perf_counter()
        result = agentsettings(
            "import", folder, AGENTSETTINGS_URL=deployed.url, AGENTSETTINGS_TOKEN=deployed.token
        )
        assert result.stdout.endswith(f"{count} created.\n")
        return time.perf_counter() - start

    one, many = seconds_to_import("one", 1), seconds_to_import("many", FILES)
    row = {
        "Files": FILES,
        "Seconds": f"{many:.1f}",
        "One file, seconds": f"{one:.1f}",
        "Ratio": f"{many / one:.1f}×",
    }
    report("Importing subagents", [row])
    assert many < MOST_SECONDS
