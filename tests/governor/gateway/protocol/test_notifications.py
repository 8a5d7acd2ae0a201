"""What travels beside a call: progress, log lines and `_meta`."""

from functools import partial

import pytest
from mcp_types import ElicitResult

from tests.support.library import HOURS, NAME, Library
from tests.support.mcp import Notices, RawClient
from tests.support.sdk_server import CROSSED, over_stdio
from tests.support.server import eventually
from tests.support.upstreams import add_server

LOG = "notifications/message"


def listening(join, mode, level, launched=None, **options):
    heard = Notices()
    agent = join(launched, message_handler=heard, log_level=level, **options)
    if mode == "legacy":
        agent.set_logging_level(level)
    return agent, lambda: [line.data for line in heard.of(LOG)]


def shelve(agent, label=""):
    """Starts the call, and returns its future and the progress so far."""

    async def note(*step):
        steps.append(step)

    steps, call = [], partial(agent.client.call_tool, progress_callback=note)
    return agent.portal.start_task_soon(call, "library__shelve", {"label": label}), steps


def test_each_client_gets_its_own_progress_and_the_log_lines_of_its_level(
    library, join, start_run, mode
):
    launched = start_run()
    (one, its_lines), (other, others_lines) = (
        listening(join, mode, level, launched) for level in ("debug", "warning")
    )
    for label, (call, steps) in {"A ": shelve(one, "A "), "B ": shelve(other, "B ")}.items():
        assert not call.result(60).is_error
        eventually(lambda steps=steps: len(steps) == 3)
        assert steps == [(done, 3, f"{label}shelf {done}") for done in (1, 2, 3)]

    eventually(lambda: len(its_lines()) >= 3 and others_lines())
    assert its_lines() == ["A debug line", "A info line", "A error line"]
    assert others_lines() == ["B error line"]


def test_a_stateless_client_that_asks_for_nothing_gets_only_the_result(server, library, start_run):
    client = RawClient(server, start_run().token, "2026-07-28")
    with client.exchange("tools/call", name="library__shelve") as messages:
        assert [message["result"]["content"][0]["text"] for message in messages] == ["Shelved"]


def test_meta_travels_both_ways(library, join):
    agent, sent = join(), {"example.com/branch": {"id": 7}}
    result = agent.call_tool("library__stamp", meta=sent)
    assert sent.items() <= result.structured_content["meta"].items()
    assert result.meta["example.com/due"] == "Friday"
    # The name of the server that answers is each hop's own.
    assert "peer" not in str(result.meta)

    agent.read_resource(HOURS, meta=sent)
    agent.get_prompt("library__review", {"title": "Emma"}, meta=sent)
    for method in ("resources/read", "prompts/get"):
        assert sent.items() <= library.received(method)[0]["_meta"].items()


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_a_secret_is_masked_in_all_that_a_server_says(owner, join, mode, era):
    async def answer(context, params):
        said.append(params.message)
        return ElicitResult(action="decline")

    secret, said = "made-up-credential-0123456789", []
    library = Library(era, town=secret)
    with library.over_http() as config:
        add_server(owner, config | {"headers": {"Authorization": f"Bearer {secret}"}}, "library")
        agent, lines = listening(join, mode, "error", elicitation_callback=answer)
        call, steps = shelve(agent, f"{secret} ")
        call.result(60)
        agent.result("library__borrow", questions=[NAME | {"message": secret}])
        prompt = agent.get_prompt("library__review", {"title": secret})
        said += [*lines(), steps[0][2], agent.read(HOURS).text, prompt.messages[0].content.text]
    assert ["[redacted]" in each and secret not in each for each in said] == [True] * 5


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_everything_is_relayed_from_a_stdio_child(owner, join, era):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    add_server(owner, over_stdio(Library.__module__, era), "library")
    heard = Notices()
    agent = join(message_handler=heard, log_level="debug", elicitation_callback=answer)

    assert agent.read(HOURS).text == "Ely opens at nine"
    assert agent.get_prompt("library__review", {"title": "Emma"}).messages
    call, steps = shelve(agent)
    call.result(60)
    eventually(lambda: (len(steps), len(heard.of(LOG))) == (3, 3))

    def history():
        return agent.result("library__history")["events"]

    waiting = agent.start("library__wait")
    eventually(history)
    waiting.cancel()
    eventually(lambda: history() == ["waiting", "cancelled"], pause=0.1)

    answers = agent.result("library__borrow", questions=[NAME, NAME])["answers"]
    assert [each["content"] for each in answers] == [{"name": "Ada"}] * 2

    with agent.following(HOURS):
        updates = partial(heard.of, "notifications/resources/updated")
        eventually(lambda: agent.call("library__change_hours") and updates())
        agent.result("library__reword")
        eventually(lambda: heard.of("notifications/tools/list_changed"))
    assert "library__find" not in agent.tools()
