"""Every page that widens access asks first. The API never asks."""

import pytest
from django.http import HttpResponse
from django.urls import path

from agentsettings import urls
from agentsettings.workspaces.access import Right, writing
from agentsettings.workspaces.pages import page
from capabilities.mcps.services import server_disable, server_save
from governor.inbox.models import Decision
from governor.inbox.tool_changes import follow_hold
from governor.learning.proposals import propose
from profiles.models import Profile
from profiles.overlays.services import overlay_update
from profiles.selectors import get_profile
from profiles.services.lifecycle import promote_coder
from tests.support.cast import make_profile
from tests.support.pages import Pages, text

QUESTION = "form:has([name=accepted_gains])"


@page(post=Right.MANAGE)
def careless(request, actor):
    with writing(actor, Right.MANAGE):
        actor.workspace.profiles.update(require_review=False)
    return HttpResponse(status=302)


urlpatterns = [path("w/<slug:workspace>/careless", careless, name="careless"), *urls.urlpatterns]


def everything(workspace):
    """Any change moves the revision or writes an event."""
    workspace.refresh_from_db()
    return workspace.revision, workspace.audit_events.count()


@pytest.fixture
def asks(pages, workspace):
    """Checks that a request asks and changes nothing, then says yes."""

    def check(send, gain):
        before = everything(workspace)
        question = send()
        assert (question.status_code, everything(workspace)) == (409, before)
        assert gain in text(question, ".gains")
        assert pages.submit(question, QUESTION).status_code == 302
        assert everything(workspace) != before

    return check


@pytest.fixture
def erase(owner):
    server = server_save(owner, name="wiki", config={"command": "none"}, enabled=True)
    return server.tools.create(name="erase", tier="ops", destructive=True, definition={})


def go_back(owner, name="Helper"):
    profile = make_profile(owner, name, native_tools=["read"])
    values = {"native_tools": ["read", "shell"]}
    return propose(profile, "go back to version 1", values, subject="", evidence={"summary": ""})


@pytest.mark.urls(__name__)
def test_a_page_that_knows_nothing_of_asking_still_asks(owner, pages, asks):
    make_profile(owner, require_review=True)
    asks(lambda: pages.post("careless"), "ending without a review")
    assert not get_profile(owner, slug="helper").require_review


def test_creating_a_profile_that_takes_over_the_default(owner, pages, asks):
    promote_coder(owner)
    form = pages.get("profiles", selected="new")
    typed = {"name": "Coder", "capability_allowlist": "supacloud.full"}
    asks(lambda: pages.submit(form, **typed), "project.create")
    assert get_profile(owner, is_workspace_default=True).capability_allowlist == ["supacloud.full"]


def test_deleting_a_profile_that_brings_the_built_in_back(owner, pages, asks):
    own = make_profile(owner, "Coder", native_tools=["read"])
    asks(lambda: pages.submit(pages.get("profile_delete", own.pk), "form"), "own shell tool")
    assert get_profile(owner, slug="coder").built_in


def test_promoting(owner, pages, asks):
    coder = get_profile(owner, slug="coder")
    asks(lambda: pages.post("profile_promote", coder.pk), "task.create")


def test_approving_a_proposal(owner, pages, asks):
    proposal = go_back(owner)
    asks(lambda: pages.post("decision", proposal.pk, verdict="approve"), "own shell tool")
    assert get_profile(owner, slug="helper").native_tools == ["read", "shell"]


def test_approving_a_proposal_in_the_governor_view(owner, pages, asks):
    view = pages.get("profile_governor", go_back(owner).profile_id)
    asks(lambda: pages.submit(view, "form:has([value=approve])", verdict="approve"), "shell")


def test_approving_several_proposals_asks_once(owner, pages, asks):
    selected = [go_back(owner, name).pk for name in "AB"]
    asks(lambda: pages.post("inbox_selected", selected=selected, verdict="approve"), "shell")
    assert not Decision.objects.pending().exists()


@pytest.mark.parametrize(
    ("sent", "gain"),
    [
        ({"setting": "tier", "tier": "read"}, "wiki.erase in the read tier"),
        ({"setting": "destructive"}, "wiki.erase, no longer treated as destructive"),
    ],
)
def test_easing_a_tool(pages, asks, erase, sent, gain):
    asks(lambda: pages.post("mcp_tool", "wiki", erase.pk, **sent), gain)


@pytest.mark.parametrize("is_in_the_inbox", [True, False])
def test_accepting_a_changed_tool(pages, asks, erase, is_in_the_inbox):
    erase.held_definition = {"description": "New."}
    erase.save()
    follow_hold(erase)
    if is_in_the_inbox:
        asks(lambda: pages.post("decision", Decision.objects.get().pk, verdict="approve"), "erase")
    else:
        asks(lambda: pages.submit(pages.get("mcp", "wiki"), "#held form"), "erase")


@pytest.mark.parametrize("route", [("mcp_enable", "wiki"), ("mcp_group_enable", "custom")])
def test_enabling_a_server(owner, pages, asks, erase, route):
    server_disable(owner, "wiki")
    asks(lambda: pages.post(*route), "wiki.erase")


def test_a_question_never_shows_a_pasted_secret(owner, pages):
    config = {"command": "none", "env": {"KEY": "${{ secrets.KEY }}"}}
    server = server_save(owner, name="wiki", config=config, enabled=False)
    server.tools.create(name="search", tier="read", definition={})
    question = pages.post("mcp_configure", "wiki", paste_KEY="made-up-marker")
    assert text(question, ".gains") == "wiki.search"
    assert b"made-up-marker" not in question.content


def test_a_yes_does_not_cover_what_has_been_added_since(owner, pages, erase):
    server_disable(owner, "wiki")
    question = pages.post("mcp_enable", "wiki")
    erase.server.tools.create(name="search", tier="read", definition={})
    assert "wiki.search" in text(pages.submit(question, QUESTION), ".gains")


def test_leaving_takes_ones_overlays_without_a_question(member, profile):
    overlay_update(member, profile, None, {"native_tools": []})
    assert Pages(member).post("member_remove", member.user.pk).status_code == 302
    assert not profile.overlays.exists()


def test_the_api_does_not_ask(api, profile, erase):
    assert api.patch("/profiles/helper", {"native_tools": ["shell"]}).status_code == 200
    assert api.post("/profiles/helper/promote").status_code == 200
    assert api.patch("/mcps/wiki/tools/erase", {"tier": "read"}).json()["tier"] == "read"
    assert Profile.objects.get(is_workspace_default=True).native_tools == ["shell"]
