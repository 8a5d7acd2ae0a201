import pytest

from capabilities.mcps.client.offering import Offering
from capabilities.mcps.pinning import record_discovery, tool_accept
from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_delete
from capabilities.models import ServerTool
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from tests.support.decisions import tool_changes
from tests.support.pages import text
from tests.support.upstreams import tool


@pytest.fixture
def change(owner):
    return tool_changes(owner, "edit")[0]


def offer(owner, description, *more):
    record_discovery(
        server_named(owner, "wiki"), Offering([tool("edit", description=description), *more])
    )


def pending():
    return [decision.payload["after"]["description"] for decision in Decision.objects.pending()]


def test_approving_accepts_the_difference_that_was_shown(pages, change):
    inbox = pages.get("inbox")
    assert (text(inbox, "del"), text(inbox, "ins")) == ("Edits a page.", "Edits any page.")
    pages.post("decision", change.pk, verdict="approve")
    edit = ServerTool.objects.get(name="edit")
    assert (edit.definition["description"], edit.held_definition) == ("Edits any page.", None)
    assert Decision.objects.get().status == "approved"


def test_a_new_tool_shows_its_whole_definition(pages, owner, change):
    offer(owner, "Edits a page.", tool("purge", description="Empties the wiki."))
    assert text(pages.get("inbox"), ".decision h2") == "wiki.purge is new"
    assert "Empties the wiki." in text(pages.get("inbox"), ".decision pre")


def test_a_further_change_supersedes_the_decision(owner, change):
    offer(owner, "Edits everything.")
    assert pending() == ["Edits everything."]


def test_a_rejected_definition_stays_held_and_is_not_asked_about_again(owner, change):
    decision_take(owner, change.pk, Answer(approves=False))
    offer(owner, "Edits everything.")
    assert pending() == ["Edits everything."]
    offer(owner, "Edits any page.")
    assert pending() == []
    assert ServerTool.objects.get(name="edit").held_definition == change.payload["after"]


@pytest.mark.parametrize(
    "end",
    [
        lambda owner: tool_accept(owner, ServerTool.objects.get(name="edit")),
        lambda owner: offer(owner, "Edits a page."),
        lambda owner: record_discovery(server_named(owner, "wiki"), Offering()),
        lambda owner: server_delete(owner, "wiki"),
    ],
    ids=["accepted", "changed back", "no longer offered", "server deleted"],
)
def test_the_decision_is_withdrawn_when_the_hold_ends(owner, change, end):
    end(owner)
    assert Decision.objects.get().status == "withdrawn"
