"""A real parent fans out to real children, on one machine and with no runner to spare."""

import re
import threading

import pytest

from tests.support.models import call, say

pytestmark = pytest.mark.external

TOPICS = ["alpha", "beta", "gamma"]
LEAD = {"can_delegate": True, "capability_allowlist": ["agent.*"]}


def fan_out():
    """No child answers until all three are asking, which shows that they run at once."""
    together = threading.Barrier(len(TOPICS), timeout=90)
    tasks = [{"id": t, "profile": "explorer", "instructions": f"Study {t}."} for t in TOPICS]

    def combine(request):
        return say(" + ".join(re.findall(r"found \w+", request.results[-1])[:3]))

    def script(request):
        if not (topic := re.search(r"Study (\w+)\.", request.prompt)):
            return [call("agent__delegate", tasks=tasks), call("agent__await", batch=1), combine]
        if not request.results:
            together.wait()
        return [call("task__return", result=f"found {topic[1]}"), say("Done.")]

    return script


def test_a_local_parent_combines_three_read_only_children(developer, deployed, model):
    model.script = fan_out()
    launcher = developer.run("claude", **LEAD)

    assert launcher.stdout.strip() == "found alpha + found beta + found gamma", launcher.stderr
    children = deployed.api.get("/runs?limit=3").json()["items"]
    assert {(c["status"], c["parent_id"]) for c in children} == {("succeeded", launcher.run["id"])}
    child = next(request for request in model.requests if "Study alpha" in request.prompt)
    assert [bool(child.offered(t)) for t in ("task__return", "Edit", "agent__delegate")] == [
        True,
        False,
        False,
    ]
