"""Every delete dialog, against what the deletion then does to the database."""

import pytest
from django.apps import apps

from agentsettings.workspaces.services.workspaces import project_create
from governor.deletions import BOOKKEEPING, NAMES, ONCE_UNLINKED
from governor.learning.models import Case, Evaluation
from governor.runs.lifecycle.ending import run_cancel
from governor.triggers.backlog import item_create
from profiles.overlays.services import overlay_update
from profiles.services.active import active_set
from tests.routes.table import PAGES, Subjects
from tests.support.cast import launch
from tests.support.pages import html

DIALOGS = [route for route in PAGES if route.endswith("/delete") and "GET" in PAGES[route]]


def listed(dialog):
    """What is deleted, and what is kept."""
    lists = {
        part.p.text.split()[0]: {item.text for item in part.select("li")}
        for part in html(dialog).select(".effects")
    }
    return lists.get("Deleted", set()), lists.get("Kept,", set())


def visible_rows():
    return sum(
        model._base_manager.count()
        for model in apps.get_models()
        if not model._meta.proxy and model._meta.label not in {*BOOKKEEPING, "web.Submission"}
    )


@pytest.fixture
def website(owner, member, profile):
    project = project_create(owner, name="site")
    for title in ("One", "Two"):
        item_create(owner, project="site", title=title)
    Case.objects.create(profile=profile, project=project, name="Sum", prompt="2 + 2?")
    Evaluation.objects.create(profile=profile, version=1)
    overlay_update(owner, profile, project, {"instructions": "Be brief."})
    overlay_update(member, profile, None, {"instructions": "Be kind."})
    active_set(member, profile)
    run_cancel(owner, launch(owner, profile, project="site").run.pk)
    return project


@pytest.mark.parametrize("route", DIALOGS)
def test_a_dialog_counts_every_row_that_goes(route, owner, pages, website):
    dialog = pages.client.get(f"/{route.format_map(Subjects(owner, owner))}")
    assert "components/confirm_delete.html" in [template.name for template in dialog.templates]
    assert dialog.context["subject"].pk
    before, events = visible_rows(), owner.workspace.audit_events.count()
    reply = pages.submit(dialog, "main form", confirmation="acme")
    if "/rules/" in route:  # Deleting it widens access.
        reply = pages.submit(reply, "main form")
    assert reply.status_code == 302
    added_events = max(owner.workspace.audit_events.count() - events, 0)
    promised = sum(int(line.split()[0]) for line in listed(dialog)[0])
    assert before + added_events - visible_rows() == 1 + promised


def test_a_project_names_its_backlog_and_golden_cases(pages, website):
    assert listed(pages.get("project_delete", "site")) == (
        {"2 backlog items", "1 project's or person's overlay"},
        {"1 run", "1 golden case, which cannot run until given another project"},
    )


def test_a_profile_names_its_cases_audits_and_everyones_overlays(pages, profile, website):
    assert listed(pages.get("profile_delete", profile.pk)) == (
        {
            "1 profile version",
            "1 golden case",
            "1 golden-set audit",
            "2 overlays of projects and people",
        },
        {"1 run", "1 person's active profile, which the workspace default replaces"},
    )


def test_a_workspace_keeps_nothing(pages, website):
    deleted, kept = listed(pages.get("workspace_delete"))
    assert ({"2 projects", "1 run", "2 backlog items"} <= deleted, kept) == (True, set())


def test_a_profile_that_gives_way_to_a_built_in_lists_nothing(owner, pages):
    coder = owner.workspace.profiles.get(slug="coder")
    pages.post("profile_customise", coder.pk)
    assert listed(pages.get("profile_delete", coder.pk)) == (set(), set())


def test_the_wording_is_for_models_that_exist():
    labels = {model._meta.label for model in apps.get_models(include_auto_created=True)}
    assert {*BOOKKEEPING, *NAMES, *ONCE_UNLINKED} <= labels
