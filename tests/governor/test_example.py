from agentsettings.workspaces.access import actor_in
from agentsettings.workspaces.models import User, Workspace
from agentsettings.workspaces.services.accounts import setup_secret
from governor.runs.models import Run
from tests.support.cast import PASSWORD
from tests.support.pages import Pages, text

FORM = {"email": "owner@example.com", "password": PASSWORD, "workspace_name": "Zebra"}


def test_there_is_no_example_unless_it_is_asked_for(db, client):
    client.post(f"/setup/{setup_secret()}", FORM)
    assert Workspace.objects.get().name == "Zebra"


def test_the_example_has_a_drift_and_a_full_inbox_and_nothing_left_to_run(db, client):
    landing = client.post(f"/setup/{setup_secret()}", FORM | {"example": "on"}, follow=True)
    own, example = Workspace.objects.all()
    assert "Simulated example" in text(landing)
    assert "Simulated example" not in text(client.get("/", follow=True))
    assert (own.name, own.runs.count(), own.decisions.count()) == ("Zebra", 0, 0)

    pending = example.decisions.pending()
    kinds = {"profile_proposal", "skill_proposal", "memory_proposal", "run_review"}
    assert {decision.kind for decision in pending} == kinds
    titles = {"Bug fixer: go back to version 2", "Triager: drop unused grants"}
    assert titles <= {decision.title for decision in pending}
    assert not Run.objects.filter(status__in=["queued", "running"]).exists()
    assert not Run.objects.exclude(token_digest=None).exists()

    pages = Pages(actor_in(User.objects.get(), example.slug))
    governor = pages.get("profile_governor", example.profiles.get(slug="bug-fixer").pk)
    assert "5 cases on version 3" in text(governor)
    assert "Drift status: frozen" in text(governor)
    assert text(governor, "figure:first-child :is(.version, .drift)") == "v1 v2 v3 Drift"
    trying = pages.get("profile_governor", example.profiles.get(slug="triager").pk)
    assert text(trying, "#rollout h2") == "Rollout Running"
    assert sum(map(int, text(trying, ".sides tr:nth-child(-n+2) td:nth-child(2)").split())) == 16

    pages.post("workspace_delete", confirmation=example.slug)
    assert (list(Workspace.objects.all()), Run.objects.count()) == ([own], 0)
