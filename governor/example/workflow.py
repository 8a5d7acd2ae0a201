"""Plan, Code, Review in the example workspace, with one finished run."""

from agentsettings.workspaces.access import Actor
from governor.protocol.outcomes import Outcome
from governor.runs.models import Source, Status, Witness
from governor.runs.queue import branch_of
from governor.runs.reports import run_finish
from governor.triggers.workflows.definitions import EXAMPLE, workflow_create
from governor.triggers.workflows.running import workflow_start

TASK = "Refuse an order whose quantity is zero or less."
PLAN = """\
diff --git a/PLAN.md b/PLAN.md
new file mode 100644
--- /dev/null
+++ b/PLAN.md
@@ -0,0 +1,2 @@
+1. Check the quantity in `add_line`, in orders.py.
+2. Run the tests.
"""
CHANGE = """\
diff --git a/orders.py b/orders.py
--- a/orders.py
+++ b/orders.py
@@ -1,2 +1,4 @@
 def add_line(order, product, quantity):
+    if quantity < 1:
+        raise ValueError("The quantity must be at least 1.")
     order.lines.append(Line(product, quantity))
"""
# Each step's answer, the branch's diff after it, and its number of turns.
STEPS = [
    ("The plan is in PLAN.md: check the quantity in `add_line`, then run the tests.", PLAN, 5),
    ("`add_line` now refuses a quantity below 1. The tests pass.", CHANGE, 14),
    (
        "The change refuses zero and negative quantities, as asked. One finding:\n\n"
        "- `orders.py`, line 2: no test covers it. Add one for `add_line(order, product, 0)`.",
        CHANGE,
        4,
    ),
]


def play(owner: Actor, project: str) -> None:
    workflow = workflow_create(owner, **EXAMPLE)
    going = workflow_start(owner, workflow.name, project=project, task=TASK, source=Source.BROWSER)
    for answer, diff, turns in STEPS:
        run = owner.workspace.runs.get(step__workflow_run=going, status=Status.QUEUED)
        run.status = Status.RUNNING  # As a runner's claim would.
        run.save(update_fields=["status"])
        outcome = Outcome(
            "succeeded",
            answer=answer,
            diff=diff,
            branch=branch_of(run),
            turns=turns,
            input_tokens=25_000 * turns,
            output_tokens=500 * turns,
            cost_usd=round(0.04 * turns, 2),
        )
        run_finish(run, owner.user.email, outcome, Witness.ADMIN)
