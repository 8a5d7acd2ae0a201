"""Who may use each route, gathered from `areas/`.

An area lists its PAGES and API routes, BODIES for the routes that validate theirs before they look
for their object, and a Subjects class that makes a real object in Acme for each placeholder.
"""

import re
from importlib import import_module
from pathlib import Path

AREAS = [
    import_module(f"tests.routes.areas.{file.stem}")
    for file in sorted(Path(__file__).with_name("areas").glob("*.py"))
]
PAGES, API, BODIES = (
    {route: row for area in AREAS for route, row in getattr(area, name, {}).items()}
    for name in ("PAGES", "API", "BODIES")
)


def shape(route):
    return re.sub(r"<[^>]+>|{[^}]+}", "*", route)


class Subjects(*(area.Subjects for area in AREAS if hasattr(area, "Subjects"))):
    """What a person can own belongs to `holder`."""

    def __init__(self, owner, holder):
        self.owner, self.holder = owner, holder
        self.workspace = owner.workspace.slug

    def __getitem__(self, name):
        return getattr(self, name)
