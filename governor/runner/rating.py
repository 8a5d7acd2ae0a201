"""`agentsettings rate`."""

from pathlib import Path
from typing import Any

from agentsettings.client.api import Api
from agentsettings.common.characters import printable
from governor.runner.everyday.helper.places import Place

WORDS = {True: "good", False: "bad"}
MOST_REMOTES = 20


def rate(run_id: int | None, *, success: bool) -> str:
    """Returns a message that lets the person see whether it was the run that they meant."""
    api, body = Api(), dict[str, Any](success=success)
    if run_id is None:
        body["remotes"] = Place.around(str(Path.cwd())).remotes[:MOST_REMOTES]
    rated = api.post(f"/runs/{run_id or 'latest'}/rate", json=body)
    lines = [f"Rated run {rated['run_id']} as {WORDS[success]}: {rated['summary']}."]
    if rated["counts_as"] != success:
        lines.append(f"It still counts as {WORDS[not success]}, on a word that outranks yours.")
    return "\n".join(map(printable, [*lines, api.url + rated["page"]]))
