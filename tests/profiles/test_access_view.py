from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.workspaces.services.workspaces import project_create
from capabilities.inventory import builtin_tools
from capabilities.tools import Tier, Tool
from tests.support.cast import make_profile
from tests.support.pages import html, text


def verdicts(response):
    rows = html(response).select("tbody tr")
    return {row.code.get_text(): row.select_one(".badge").get_text() for row in rows}


def test_each_tool_has_a_verdict_and_a_reason(owner, pages):
    profile = make_profile(
        owner,
        capability_allowlist=["task.list", "task.create"],
        autonomy_overrides={"native": "ask"},
    )
    response = pages.get("profile_access", profile.pk)
    expected = {
        "task.list": "Allowed", "task.create": "Allowed", "task.cancel": "Denied",
        "read": "Allowed", "edit": "Asked", "shell": "Denied",
    }  # fmt: skip
    assert expected.items() <= verdicts(response).items()
    assert "Not granted by the profile." in text(response)
    assert "5 scaffold calls per task, 3 deploy calls per task" in text(response)

    project_create(owner, name="frozen", autonomy_level="observe")
    frozen = pages.get("profile_access", profile.pk, project="frozen", q="TASK.", verdict="denied")
    assert verdicts(frozen).keys() == {"task.create", "task.cancel", "task.get", "task.return"}
    assert "Observe from the project" in text(frozen)
    assert pages.get("profile_access", profile.pk, project="missing").status_code == 404


def test_queries_do_not_grow_with_tools(pages, profile, monkeypatch):
    pages.get("profile_access", profile.pk)  # The first request also reads the workspace's rules.
    counts = []
    for tools in (10, 1000):
        for name in (f"hub.tool{number}" for number in range(tools)):
            monkeypatch.setitem(builtin_tools, name, Tool(name, Tier.READ))
        with CaptureQueriesContext(connection) as queries:
            response = pages.get("profile_access", profile.pk, q="hub.")
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert "of 1,000" in text(response)
