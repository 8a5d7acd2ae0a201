from datetime import timedelta

from django.utils import timezone

from agentsettings.workspaces.models import AuditEvent
from capabilities.models import Health, McpServer
from governor.learning.models import Watch
from governor.overview import selectors
from governor.runs.models import Machine, Run
from tests.support.api import Api
from tests.support.calls import log_calls, log_native_call
from tests.support.cast import launch
from tests.support.decisions import approval
from tests.support.machines import Simulated
from tests.support.pages import Pages, html, text

LONG_AGO = timedelta(days=8)


def figures(actor):
    """Each count by its label, once it is shown to equal the rows that it leads to."""
    pages, found = Pages(actor), {}
    for link in html(pages.get("overview")).select(".tile:not(#spent), #refused li a"):
        found[link.span.text] = count = int(link.strong.text)
        rows = html(pages.client.get(link["href"])).select("main tbody tr, .decision")
        assert len(rows) == count, link.span.text
    return found


def test_figures_equal_their_rows_and_a_member_sees_only_their_own(owner, admin, member, outsider):
    runs = {actor: launch(actor).run for actor in (owner, admin, member, outsider)}
    for actor, run in runs.items():
        Simulated(actor)
        log_native_call(run, f"rm {actor.role}", outcome="denied", rule="no-rm")
    Machine.objects.update(last_seen_at=timezone.now())
    for model, whose in ((Machine, "user"), (Run, "person")):
        model.objects.filter(**{whose: admin.user}).update(last_seen_at=timezone.now() - LONG_AGO)
    AuditEvent.objects.filter(actor=admin.user.email).update(created_at=timezone.now() - LONG_AGO)
    log_calls(runs[owner], "hub.write", 3, outcome="over_budget")
    log_calls(runs[owner], "hub.drop", outcome="denied")
    log_calls(runs[member], "hub.read")
    approval(runs[owner])

    assert figures(owner) == {
        "Waiting for you": 1, "Active people": 2, "Active machines": 2, "no-rm": 2,
        "Over a budget or cap": 3, "No rule: not granted, rejected or stopped": 1,
    }  # fmt: skip
    assert figures(member) == {"Waiting for you": 0, "Your active machines": 1, "no-rm": 1}
    assert "owner" not in text(Pages(member).get("refused_calls"), "main")


def test_a_long_session_keeps_its_person_active(owner):
    launch(owner)
    later = Run.objects.filter(pk=launch(owner).run.pk)
    later.update(status="succeeded", last_seen_at=timezone.now() - LONG_AGO)
    assert figures(owner)["Active people"] == 1


def test_a_busy_week_counts_the_latest_refusals_and_says_so(owner, pages, monkeypatch):
    monkeypatch.setattr(selectors, "MOST_REFUSALS", 3)
    run = launch(owner).run
    for rule in "aaabb":
        log_native_call(run, "rm", outcome="denied", rule=rule)
    assert figures(owner).items() >= {"a": 1, "b": 2}.items()
    assert "The latest 3" in text(pages.get("overview"), "#refused")


def test_spend_is_the_workspaces_or_a_members_own(owner, member, api):
    for actor, cost in ((owner, 5), (member, 1.25)):
        done = {"status": "succeeded", "cost_usd": cost}
        Api(actor, "run").post(f"/runs/{launch(actor).run.pk}/finish", done)
    assert api.post("/caps", {"scope": "workspace", "monthly_usd": 50}).status_code == 201
    assert "$6.25 12% of the $50.00 cap" in text(Pages(owner).get("overview"), "#spent")
    assert "$1.25 No personal cap" in text(Pages(member).get("overview"), "#spent")


def test_failing_servers_are_listed_and_only_owners_hear_of_a_freeze(owner, admin, profile):
    Watch.objects.create(profile=profile, frozen_at=timezone.now())
    servers = {
        "down": (Health.UNREACHABLE, True),
        "off": (Health.UNREACHABLE, False),
        "up": (Health.HEALTHY, True),
    }
    for name, (health, enabled) in servers.items():
        McpServer.objects.create(
            workspace=owner.workspace, name=name, health=health, enabled=enabled, config={}
        )
    assert text(Pages(admin).get("overview"), "#failing ul") == "down Unreachable"
    assert "Helper" in text(Pages(owner).get("overview"), "#frozen")
    assert "frozen" not in text(Pages(admin).get("overview")).lower()


def test_it_is_the_first_page_and_leads_a_new_workspace_to_get_started(owner, pages):
    url = owner.workspace.url
    assert pages.get("workspace").url == url("overview")
    assert html(pages.get("overview")).select_one("#begin a")["href"] == url("get_started")
    launch(owner)
    assert not html(pages.get("overview")).select("#begin")
