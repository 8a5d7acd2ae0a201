import pytest

TABLES = pytest.StashKey[list]()


@pytest.fixture
def report(request):
    """Takes a title and rows, as dicts, for a Markdown table that is printed after the run."""
    tables = request.config.stash.setdefault(TABLES, [])
    return lambda title, rows: tables.append((title, rows))


def pytest_terminal_summary(terminalreporter, config):
    for title, rows in config.stash.get(TABLES, []):
        lines = [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        terminalreporter.section(title)
        for label, *figures in lines:
            cells = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
            terminalreporter.line(f"| {' | '.join(cells)} |")
