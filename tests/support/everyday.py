"""A workspace for real clients' plain sessions, and what it recorded of them."""

import sqlite3
from contextlib import closing, contextmanager

from tests.support.models import USAGE
from tests.support.server import eventually
from tests.support.upstreams import Upstream, tool

PERSONA = "You are a lighthouse keeper."
# As long as instructions can be.
INSTRUCTIONS = [
    f"Lamp {number:04} is to be lit at dusk, and to be put out at dawn." for number in range(1000)
]
PRIVATE = {kind: f"private-{kind}-4711" for kind in ("prompt", "reply", "key", "read", "written")}


@contextmanager
def governed_hub(deployed):
    """An upstream server, under a default profile that may use it, and a rule that asks."""
    with Upstream([tool("lookup", read_only=True)]) as upstream:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        profile = deployed.post(
            "/profiles",
            name="Keeper",
            persona=PERSONA,
            instructions="\n".join(INSTRUCTIONS),
            native_tools=["read", "edit", "shell"],
            capability_allowlist=["hub.lookup"],
            autonomy_level="autonomous",
        )
        deployed.post(f"/profiles/{profile['slug']}/promote")
        rule = {"effect": "ask", "approver": "admin", "when": {"does": ["discard-work"]}}
        deployed.post("/rules", name="cleaning", tools=["native.shell"], **rule)
        yield upstream


def runs_after(deployed, earlier):
    runs = deployed.everything("/runs")
    return runs[: len(runs) - len(earlier)]


def wait_until_finished(deployed, earlier, *, requests):
    """It waits for the usage too, since a client may write the last of that after it ends."""

    least = requests * USAGE["input"]

    def is_finished():
        run = runs_after(deployed, earlier)[0]
        return run["status"] == "succeeded" and (run["input_tokens"] or 0) >= least

    eventually(is_finished, pause=0.2)


def calls_of(deployed, run):
    rows = [row for row in reversed(deployed.everything("/audit")) if row["run_id"] == run["id"]]
    return [(row["target"], row["outcome"]) for row in rows if row["action"].startswith("tool.")]


def everything_stored(deployed):
    [file] = deployed.home.glob("*.sqlite3")
    with closing(sqlite3.connect(file)) as database:
        return "\n".join(database.iterdump()) + deployed.log()
