import json
from datetime import datetime, timedelta
from functools import partial

import pytest
from django_tasks_db.models import DBTaskResult

from agentsettings.server import worker
from agentsettings.workspaces.services.workspaces import project_create
from governor.inbox.notifications.services import channel_add
from governor.machines.check_ins import CheckIns
from governor.runs.models import Cap, Run, Source
from governor.runs.planning.plans import Task
from governor.runs.usage.totals import month_after, spent_this_month, this_month
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.machines import Simulated
from tests.support.mcp import connected
from tests.support.oauth import tokens_for
from tests.support.pages import Pages, text
from tests.support.races import race
from tests.support.runners import Claimant
from tests.support.spending import make_team, on, spend
from tests.support.webhooks import receiving

MODEL = "claude-haiku-4-5"  # A million input tokens cost $1.
LAUNCH = {"project": "default", "model": MODEL}
REACHED = "monthly cap ($10.00 of "


def cap(api, scope="workspace", name=None, usd=10):
    reply = api.post("/caps", {"scope": scope, "name": name, "monthly_usd": usd})
    assert reply.status_code == 201, reply.text
    return f"/caps/{reply.json()['id']}"


def costing(usd):
    return [{"model": MODEL, "input_tokens": 250_000}] * round(usd / 0.25)


def beat(api, run, first=0, usd=0, **more):
    body = {"first_request": first, "requests": costing(usd), **more}
    return api.post(f"/runs/{run}/heartbeat", body).json()


@pytest.mark.parametrize(
    ("scope", "name", "binds_others", "binds_elsewhere"),
    [
        ("workspace", None, True, True),
        ("team", "Web", False, True),
        ("project", "default", True, False),
        ("person", "Member@example.com", False, True),
    ],
)
def test_a_cap_refuses_the_launches_it_binds_until_it_is_raised_or_the_month_ends(
    api, owner, member, scope, name, binds_others, binds_elsewhere
):
    make_team(member, "Web")
    project_create(owner, name="other")
    path, theirs = cap(api, scope, name), Api(member, "run")
    spend(member, cost_usd=9.99)
    assert theirs.post("/runs", LAUNCH).status_code == 201
    spend(member, cost_usd=0.01)

    refusal = theirs.post("/runs", LAUNCH)
    assert (refusal.status_code, REACHED in refusal.json()["detail"]) == (409, True)
    assert (api.post("/runs", LAUNCH).status_code == 409) == binds_others
    assert (theirs.post("/runs", {"project": "other"}).status_code == 409) == binds_elsewhere
    assert api.get(path).json().items() >= {"spent_usd": 10, "reached": True}.items()
    with on(month_after(this_month())):
        assert launch(member).token
    api.patch(path, {"monthly_usd": 10.01})
    assert theirs.post("/runs", LAUNCH).status_code == 201


def test_twenty_launches_at_once_overshoot_by_at_most_a_report_each(transactional_db, api, owner):
    """Left alone, each would spend $3."""
    cap(api)

    def work(api):
        if (launched := api.post("/runs", LAUNCH)).status_code == 409:
            return
        for step in range(12):
            if beat(api, launched.json()["id"], step, 0.25)["status"] != "running":
                return

    race(*(partial(work, Api(owner)) for _ in range(20)))

    total = spent_this_month(owner.workspace.pk).cost_usd
    assert 10 <= total <= 10 + 19 * 0.25
    assert total == sum(run.cost_usd for run in Run.objects.all())
    assert all("reached its monthly cap" in run.status_reason for run in Run.objects.all())


def test_usage_counts_once_as_it_is_reported_and_the_final_figure_replaces_it(api, workspace):
    run = api.post("/runs", LAUNCH).json()["id"]
    for first, usd, total in [(0, 0.5, 0.5), (0, 0.5, 0.5), (1, 0.75, 1)]:
        beat(api, run, first, usd)
        assert spent_this_month(workspace.pk).cost_usd == total
    api.post(f"/runs/{run}/finish", {"status": "succeeded", "cost_usd": 1.25})
    beat(api, run, 4, 1)
    assert spent_this_month(workspace.pk).cost_usd == 1.25


def test_a_cap_cancels_only_a_headless_run_that_is_still_at_work(api, owner):
    headless, exited = launch(owner).run, launch(owner).run
    interactive = launch(owner, task=Task(interactive=True)).run
    cap(api)
    spend(owner, cost_usd=10)

    pulses = [beat(api, headless.pk), beat(api, exited.pk, idle=True), beat(api, interactive.pk)]

    assert [pulse["status"] for pulse in pulses] == ["cancelled", "running", "running"]
    assert all(REACHED in pulse["refusal"] for pulse in pulses)
    ended = api.post(f"/runs/{exited.pk}/finish", {"status": "succeeded"})
    assert ended.json()["status"] == "succeeded"


def test_a_queued_run_does_not_start_over_a_cap(api, owner):
    queued = launch(owner, queue=True).run
    cap(api)
    spend(owner, cost_usd=10)
    assert Claimant(owner).claim() is None
    queued.refresh_from_db()
    assert (queued.status, REACHED in queued.status_reason) == ("failed", True)


def test_every_kind_of_client_has_its_next_call_refused(server, api, owner, member):
    check_ins = CheckIns()
    laptop = Simulated(
        member, lambda key, sent: json.loads(check_ins.answer(key, json.dumps(sent)))
    )
    session = laptop.start()
    laptop.check_in()
    tokens = [
        launch(member).token,
        launch(member, source=Source.CLIENT).token,
        tokens_for(member)["access_token"],
        laptop.token,
    ]

    def refusals():
        laptop.check_in()
        found = [laptop.standings[session]["terms"]["refusal"], laptop.terms_in()["refusal"]]
        for token in tokens:
            with connected(server, token) as agent:
                result = agent.call("run__context")
                found.append(result.content[0].text if result.is_error else "")
        return found

    path = cap(api, "person", member.user.email, usd=1)
    assert refusals() == [""] * 6
    laptop.add("used", session, requests=costing(1))
    laptop.check_in()
    assert ["has reached their monthly cap" in each for each in refusals()] == [True] * 6
    assert owner.workspace.audit_events.filter(outcome="over_budget").count() == 4
    api.delete(path)
    assert refusals() == [""] * 6


def test_a_new_month_lets_a_run_under_way_go_on(server, owner, time_machine):
    midnight = datetime.fromisoformat(f"{month_after(this_month())}T00:00Z")
    time_machine.move_to(midnight - timedelta(seconds=20))
    profile = make_profile(owner, monthly_cost_cap_usd=10)
    with connected(server, launch(owner, profile).token) as agent:
        agent.result("run__context")
        spend(owner, profile, cost_usd=10)
        assert REACHED in agent.refusal("run__context")
        time_machine.move_to(midnight)
        agent.result("run__context")


def test_people_are_told_once_at_80_and_once_at_100(api, owner, member, settings, mailoutbox):
    settings.EMAIL_URL, owner.user.has_host_trust = "smtp://mail", True
    owner.user.save()
    with receiving() as webhook:
        channel_add(owner, name="Ops", url=f"json://{webhook.address}/")

        def news_after(usd):
            webhook.received.clear()
            spend(member, cost_usd=usd)
            for task in DBTaskResult.objects.ready():
                task.claim("tests")
                worker.batch_worker().run_task(task)
            assert "$" not in str(webhook.received)  # Other members may not see this spend.
            return [sent["title"].removeprefix("member@example.com") for sent in webhook.received]

        cap(api, "person", member.user.email)
        near, reached = ([f" has used {n}% of their monthly cap"] for n in (80, 100))
        assert [news_after(usd) for usd in (7.99, 0.01, 1, 1)] == [[], near, [], reached]
        with on(month_after(this_month())):
            assert news_after(8) == near
    assert [mail.to for mail in mailoutbox] == [[member.user.email]] * 3
    assert "$8.00 of their $10.00" in mailoutbox[0].body


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"scope": "workspace"}, "has a cap already"),
        ({"scope": "workspace", "name": "other"}, "Leave this out"),
        ({"scope": "team"}, "Say which team"),
        ({"scope": "person", "name": "outsider@example.com"}, "has no person"),
        ({"scope": "profile", "name": "helper"}, "scope"),
        *(
            ({"scope": "project", "name": "default", "monthly_usd": usd}, "monthly_usd")
            for usd in (0, "5", 1e-9, 1e30, float("nan"))
        ),
    ],
)
def test_a_cap_that_makes_no_sense_is_refused(api, outsider, body, problem):
    cap(api)
    reply = api.post("/caps", {"monthly_usd": 5} | body)
    assert (reply.status_code, problem in reply.text, Cap.objects.count()) == (422, True, 1)


def test_a_member_sees_only_the_caps_that_can_bind_them(api, admin, member):
    make_team(member, "Web"), make_team(admin, "Ops")
    cap(api), cap(api, "team", "Web"), cap(api, "person", member.user.email)
    hidden = [cap(api, "team", "Ops"), cap(api, "person", admin.user.email)]

    theirs = Api(member, "read")
    names = [each["name"] for each in theirs.get("/caps").json()["items"]]
    assert names == [None, "Web", member.user.email]
    assert [theirs.get(path).status_code for path in hidden] == [404, 404]
    assert "Ops" not in text(Pages(member).get("caps"), "main")


def test_a_cap_pins_its_team_and_goes_with_its_project(api, owner):
    make_team(owner, "Web"), project_create(owner, name="other")
    cap(api, "team", "Web"), cap(api, "project", "other")
    assert "its monthly cap" in api.delete("/teams/Web").text
    assert api.delete("/projects/other").status_code == 204
    assert [each.scope for each in Cap.objects.all()] == ["team"]
    assert owner.workspace.audit_events.filter(action="cap.deleted").count() == 1
