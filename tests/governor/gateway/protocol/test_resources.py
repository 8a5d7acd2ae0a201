import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceTemplateReference

from profiles.services.editing import profile_update
from tests.support.library import BOOKS, HOURS, MAP, PICTURE, Library
from tests.support.mcp import Notices
from tests.support.sdk_server import HANDSHAKE, STATELESS, SdkServer
from tests.support.server import eventually

UPDATED = "notifications/resources/updated"


def test_resources_and_templates_are_listed_read_and_completed(library, join, mode, era):
    agent = join()
    assert [each.uri for each in agent.listed("resources")] == [HOURS, MAP]
    assert [each.uri_template for each in agent.listed("resource_templates")] == [BOOKS]
    assert agent.read(HOURS).text == "Ely opens at nine"
    assert (agent.read(MAP).blob, agent.read(MAP).mime_type) == (PICTURE, "image/png")
    assert agent.read("library://books/Émile").text == "Ely's copy of Émile"

    books = ResourceTemplateReference(uri=BOOKS)
    completed = agent.complete(books, {"name": "title", "value": "Em"})
    assert completed.completion.values == [BOOKS, "Em"]

    with pytest.raises(MCPError, match="No such thing") as missing:
        agent.read("library://cellar")
    assert missing.value.code == (-32002 if (mode, era) == ("legacy", HANDSHAKE) else -32602)
    assert missing.value.data == {"uri": "library://cellar"}


@pytest.mark.parametrize("mode", ["auto"])
def test_a_link_in_a_result_is_read_from_its_own_server(add, join, start_run):
    add(Library(STATELESS))
    museum = SdkServer(HANDSHAKE)
    museum.resource("museum://hours", lambda: {"text": "Closed"})
    add(museum, "museum")
    agent = join(start_run("library.*", "museum.*"))

    [link] = agent.call("library__find", uri="library://books/Emma").content
    assert (link.uri, agent.read(link.uri).text) == ("library://books/Emma", "Ely's copy of Emma")
    assert museum.received("resources/read") == []


@pytest.mark.parametrize("mode", ["legacy"])
def test_a_link_is_not_read_from_another_server_that_could_have_it(add, join, start_run):
    add(Library(STATELESS), "ely")
    rye = Library(HANDSHAKE, "Rye")
    rye.templates.clear()
    rye.resource("library://books/Emma", lambda: {"text": "Just in at Rye"}, listed=False)
    add(rye, "rye")
    agent = join(start_run("ely.*", "rye.*"))

    [link] = agent.call("rye__find", uri="library://books/Emma").content
    assert agent.read(link.uri).text == "Just in at Rye"


@pytest.mark.parametrize("mode", ["auto"])
def test_two_servers_with_one_address_are_told_apart(add, join, start_run):
    ely, rye = add(Library(HANDSHAKE), "ely"), add(Library(STATELESS, "Rye"), "rye")
    agent = join(start_run("ely.*", "rye.*"))

    with pytest.raises(MCPError, match=r"ely.* or .*rye"):
        agent.read(HOURS)
    assert ely.received("resources/read") == rye.received("resources/read") == []

    hours = [each.uri for each in agent.listed("resources") if each.name == HOURS]
    read = [(content.uri, content.text) for content in map(agent.read, hours)]
    assert read == [(hours[0], "Ely opens at nine"), (hours[1], "Rye opens at nine")]
    books = [each.uri_template for each in agent.listed("resource_templates")]
    assert agent.read(books[1].format(title="Emma")).text == "Rye's copy of Emma"
    completed = agent.complete(ResourceTemplateReference(uri=books[1]), {"name": "a", "value": "b"})
    assert completed.completion.values[0] == BOOKS

    [link] = agent.call("rye__find", uri="library://books/Emma").content
    assert agent.read(link.uri).text == "Rye's copy of Emma"

    # A server that the run may not use takes no address from it.
    assert join(start_run("rye.*")).read(HOURS).text == "Rye opens at nine"


def test_a_subscriber_hears_of_its_resource_until_it_stops(library, join):
    agent = join(message_handler=(heard := Notices()))
    with agent.following(HOURS):

        def has_heard():
            agent.result("library__change_hours", uri=MAP)
            agent.result("library__change_hours", uri=HOURS)
            return heard.of(UPDATED)

        assert {each.uri for each in eventually(has_heard)} == {HOURS}
    eventually(lambda: not library.is_followed())


def test_a_subscription_ends_with_its_grant(add, join, start_run, owner):
    add(Library(STATELESS))
    launched = start_run()
    agent = join(launched, message_handler=(heard := Notices()))

    def take_away(*kept):
        profile_update(owner, launched.run.profile, {"capability_allowlist": list(kept)})
        eventually(lambda: heard.of("notifications/tools/list_changed"))

    with agent.following(HOURS):
        eventually(lambda: agent.call("library__change_hours") and heard.of(UPDATED))
        take_away("library.change_hours", "library.find")
        heard.clear()
        agent.result("library__change_hours")
        take_away("library.change_hours")  # An update would have come before the news of this.
        assert heard.of(UPDATED) == []
