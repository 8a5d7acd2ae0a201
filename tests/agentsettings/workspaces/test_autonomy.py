import pytest

from agentsettings.workspaces.models import Project, Workspace
from profiles.access.resolution import resolve_access
from profiles.models import Profile
from profiles.policy import decide_native
from tests.support.pages import html, text


def scope(level=None, native=None):
    return {"autonomy_level": level, "autonomy_overrides": native and {"native": native}}


@pytest.mark.parametrize(
    ("workspace", "project", "profile", "effect", "origin"),
    [
        (scope("observe", "allow"), scope(), scope(), "allow", "the workspace"),
        (scope("trusted", "deny"), scope(None, "ask"), scope(), "ask", "the project"),
        (
            scope("trusted", "deny"),
            scope(None, "ask"),
            scope(None, "allow"),
            "allow",
            "the profile",
        ),
        (scope("trusted", "deny"), scope(), scope("autonomous"), "deny", "the workspace"),
        (scope("trusted", "allow"), scope(), scope("observe"), "deny", "(profile)"),
        (scope("trusted", "ask"), scope("observe"), scope(), "deny", "(project)"),
        (scope("trusted"), scope("observe"), scope(None, "allow"), "allow", "the profile"),
        (
            scope("trusted", "deny"),
            scope(None, "allow"),
            scope("supervised"),
            "deny",
            "the workspace",
        ),
    ],
)
def test_which_override_decides(owner, workspace, project, profile, effect, origin):
    profile = Profile(capability_allowlist=["supacloud.full"], **profile)
    access = resolve_access(
        Workspace(pk=owner.workspace.pk, **workspace), profile, Project(**project)
    )
    verdict = decide_native(access, "edit")
    assert verdict.effect == effect
    assert origin in verdict.rule


def test_the_general_page_and_the_api_edit_the_same_overrides(pages, api):
    pages.submit(pages.get("general"), "form.panel", autonomy_overrides_ops="deny")
    assert api.get("/workspace").json()["autonomy_overrides"] == {"ops": "deny"}

    api.patch("/workspace", {"autonomy_level": "trusted", "autonomy_overrides": {"native": "ask"}})
    page = pages.get("general")
    assert text(page, "[data-effect-at-stop]") == "Allow Ask Ask Allow"
    assert html(page).select_one("#id_autonomy_overrides_native [selected]")["value"] == "ask"

    asked = pages.submit(page, "form.panel", autonomy_overrides_native="")
    pages.submit(asked, "form")
    assert api.get("/workspace").json()["autonomy_overrides"] is None


def test_a_project_has_its_own_overrides(pages, api):
    dialog = pages.get("project_edit", "default")
    assert text(dialog, "[data-effect-at-stop]") == "Allow Ask Ask Allow"
    asked = pages.submit(dialog, "form.stack", autonomy_overrides_scaffold="allow")
    pages.submit(asked, "form")
    assert api.get("/projects/default").json()["autonomy_overrides"] == {"scaffold": "allow"}


@pytest.mark.parametrize("overrides", [{"ops": "maybe"}, {"deploy": "allow"}, ["ops"]])
@pytest.mark.parametrize("path", ["/workspace", "/projects/default"])
def test_the_api_refuses_malformed_overrides(api, path, overrides):
    assert api.patch(path, {"autonomy_overrides": overrides}).status_code == 422


def test_the_page_refuses_an_unknown_effect(pages):
    response = pages.submit(pages.get("general"), "form.panel", autonomy_overrides_ops="maybe")
    assert response.status_code == 422
