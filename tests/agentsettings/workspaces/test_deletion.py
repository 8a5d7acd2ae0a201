import pytest
from django.apps import apps

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.access import workspaces_of
from agentsettings.workspaces.models import Role, Workspace
from agentsettings.workspaces.services import workspaces
from agentsettings.workspaces.services.invitations import (
    invitation_create,
    invitation_redeem,
    open_invitation,
)
from agentsettings.workspaces.services.workspaces import workspace_create, workspace_delete
from capabilities.secrets.services import secret_put
from governor.runs.lifecycle.ending import run_cancel
from governor.triggers.models import Schedule
from tests.support.api import Api
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile
from tests.support.pages import text


def row_counts():
    return {model: model._base_manager.count() for model in apps.get_models()}


def test_it_leaves_nothing_behind_and_takes_nothing_else(owner, profile, caplog):
    launch(owner, profile)
    before = row_counts()
    doomed = workspace_create(owner.user, name="Doomed")
    pinned, api = make_profile(doomed), Api(doomed)
    secret_put(doomed, name="TOKEN", value="a-secret-value")
    schedule = {"name": "nightly", "cron": "0 3 * * *", "prompt": "Tidy.", "profile": pinned.slug}
    api.post("/schedules", schedule | {"project": "default"})
    assert Schedule.objects.exists()
    run_cancel(doomed, launch(doomed, pinned).run.pk)

    workspace_delete(doomed, confirmation="doomed")

    assert row_counts() == before
    assert api.get("/profiles").status_code == 401
    assert "owner@example.com deleted the workspace doomed" in caplog.text
    with pytest.raises(NotFound, match="has been deleted"):
        make_profile(doomed, "Too late")


def test_a_long_history_is_out_of_reach_at_once_and_purged_in_batches(owner, api, monkeypatch):
    monkeypatch.setattr(workspaces, "EVENTS_AT_ONCE", 2)
    before = row_counts()
    doomed = workspace_create(owner.user, name="Doomed")
    theirs, link = Api(doomed), invitation_create(doomed, role=Role.MEMBER)
    secret_put(doomed, name="TOKEN", value="a-secret-value")
    schedule = {"name": "nightly", "cron": "0 3 * * *", "prompt": "Tidy.", "project": "default"}
    assert theirs.post("/schedules", schedule).status_code == 201
    log_calls(run_cancel(doomed, launch(doomed).run.pk), "hub.read", times=50)

    workspace_delete(doomed, confirmation="doomed")

    assert doomed.workspace.audit_events.exists()
    assert list(workspaces_of(owner.user)) == [owner.workspace]
    assert theirs.get("/profiles").status_code == 401
    assert not Schedule.objects.exists()
    assert not doomed.workspace.secrets.exists()
    assert not Workspace.objects.filter(slug="doomed").exists()
    with pytest.raises(NotFound):
        open_invitation(link)

    workspaces.purge_deleted()
    assert row_counts() == before


def test_someone_who_is_joining_just_then_is_told(owner, outsider):
    invitation = open_invitation(invitation_create(owner, role=Role.MEMBER))
    workspace_delete(owner, confirmation="acme")
    with pytest.raises(NotFound, match="has been deleted"):
        invitation_redeem(invitation, outsider.user)


def test_it_needs_the_slug_typed(pages):
    refused = pages.post("workspace_delete", confirmation="acne")
    assert (refused.status_code, text(refused, ".field-error")) == (422, "That is not “acme”.")
    assert Workspace.objects.exists()

    assert pages.post("workspace_delete", confirmation=" acme ").url == "/"
    assert pages.client.get("/").url == "/workspaces/join"


def test_runs_under_way_block_it(owner, member, pages):
    runs = [launch(member).run, launch(owner).run, launch(owner, queue=True).run]
    assert text(pages.get("workspace_delete"), "li") == "2 runs are running 1 run is queued"
    refused = pages.post("workspace_delete", confirmation="acme")
    assert refused.status_code == 409
    assert "“Acme” cannot be deleted: 2 runs are running; 1 run is queued." in text(refused)

    for run in runs:
        run_cancel(owner, run.pk)
    pages.post("workspace_delete", confirmation="acme")
    assert not Workspace.objects.exists()
