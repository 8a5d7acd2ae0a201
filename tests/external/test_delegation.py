"""A real parent fans out to real children, on one machine and with no runner to spare."""

import pytest

from tests.support.delegating import LEAD, fan_out

pytestmark = pytest.mark.external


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
