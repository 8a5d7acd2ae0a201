"""The `report` fixture, which prints each benchmark's table when the run ends.

To add a benchmark, mark a test `benchmark` and hand its rows to `report`. Assert a limit, if
possible on a ratio of two things timed in turns. Describe the method in the file's docstring, and
give the figure and the limit in docs/benchmarks.md.
"""

import sys

import pytest

from tests.benchmarks import echo
from tests.benchmarks.load import Target
from tests.support.deployment import deployment
from tests.support.programs import Program
from tests.support.server import free_port

TABLES = pytest.StashKey[list]()


@pytest.fixture(scope="session")
def report(request):
    """Takes a title and rows, as dicts, for a Markdown table that is printed after the run."""
    tables = request.config.stash.setdefault(TABLES, [])
    return lambda title, rows: tables.append((title, rows))


def pytest_terminal_summary(terminalreporter, config):
    for title, rows in config.stash.get(TABLES, []):
        lines = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
        terminalreporter.section(title)
        for label, *figures in lines:
            cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
            terminalreporter.line(f"| {' | '.join(cells)} |")


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    command = [sys.executable, echo.__file__, port := free_port()]
    with Program(command, port, tmp_path_factory.mktemp("echo") / "log", {}) as program:
        yield Target(f"{program.url}/mcp", ["none"], program.pid)


@pytest.fixture
def deployed(tmp_path, upstream):
    with deployment(tmp_path, AGENTSETTINGS_READS_PER_MINUTE=10**9) as deployed:
        deployed.post("/mcps", name="up", label="Echo", config={"url": upstream.url})
        yield deployed
