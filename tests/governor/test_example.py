from agentsettings.workspaces.access import actor_in
from agentsettings.workspaces.models import User, Workspace
from agentsettings.workspaces.services.accounts import setup_secret
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.runs.models import Run
from profiles.rules.replay import replay
from tests.support.cast import PASSWORD
from tests.support.pages import Pages, text

FORM = {"email": "owner@example.com", "password": PASSWORD, "workspace_name": "Zebra"}


def test_there_is_no_example_unless_it_is_asked_for(db, client):
    client.post(f"/setup/{setup_secret()}", FORM)
    assert Workspace.objects.get().name == "Zebra"


def test_the_example_fills_the_pages_and_leaves_nothing_to_run(db, client):
    landing = client.post(f"/setup/{setup_secret()}", FORM | {"example": "on"}, follow=True)
    own, example = Workspace.objects.all()
    assert "Simulated example" in text(landing)
    assert "Simulated example" not in text(client.get("/", follow=True))
    assert (own.name, own.runs.count(), own.decisions.count()) == ("Zebra", 0, 0)

    pending = example.decisions.pending()
    kinds = {"profile_proposal", "skill_proposal", "memory_proposal", "run_review", "tool_approval"}
    assert {decision.kind for decision in pending} == kinds
    titles = {"Bug fixer: go back to version 2", "Triager: drop unused grants"}
    assert titles <= {decision.title for decision in pending}
    ask = pending.get(kind="tool_approval")
    assert ask.payload["rule_name"] == "ask-before-refunds"
    assert Run.objects.get(status__in=["queued", "running"]).pk == ask.run_id
    assert not example.schedules.filter(paused=False).exists()
    assert not example.automations.filter(paused=False).exists()

    pages = Pages(owner := actor_in(User.objects.get(), example.slug))
    governor = pages.get("profile_governor", example.profiles.get(slug="bug-fixer").pk)
    assert "5 cases on version 3" in text(governor)
    assert "Drift status: frozen" in text(governor)
    assert text(governor, "figure:first-child :is(.version, .drift)") == "v1 v2 v3 Drift"
    trying = pages.get("profile_governor", example.profiles.get(slug="triager").pk)
    assert text(trying, "#rollout h2") == "Rollout Running"
    assert sum(map(int, text(trying, ".sides tr:nth-child(-n+2) td:nth-child(2)").split())) == 16

    assert "watch-migrations would have stopped 3 calls" in text(pages.get("rules_watched"), "li")
    draft = {"effect": "deny", "tools": ["native.shell"], "when": {"commands": ["npm test"]}}
    assert replay(owner, draft).matched == 5
    refusals = example.audit_events.filter(outcome="denied").values_list("detail__rule", flat=True)
    assert set(refusals) == {"dotenv-files", "stored-logins", "run-download", "no-payment-keys"}
    assert example.machines.exclude(last_seen_at=None).count() == 3
    assert example.caps.count() == 3
    assert "Refunds round" in text(pages.get("backlog"))
    assert "3 of 3 Succeeded" in text(pages.get("workflow", "plan-code-review"), "td")
    decision_take(owner, ask.pk, Answer(approves=True))

    pages.post("workspace_delete", confirmation=example.slug)
    assert (list(Workspace.objects.all()), Run.objects.count()) == ([own], 0)
