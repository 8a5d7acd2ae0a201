import pytest
from mcp_types import CreateMessageResult, ElicitResult, ListRootsResult

from agentsettings.workspaces.models import AuditEvent
from governor.gateway.models import Charge
from governor.gateway.transport import exchange
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from tests.support.library import NAME, SIGN_IN
from tests.support.mcp import STATELESS_VERSION, RawClient, answering
from tests.support.sdk_server import CROSSED, HANDSHAKE, STATELESS, form, text
from tests.support.server import eventually

ADA = {"action": "accept", "content": {"name": "Ada"}}
EVE = {"action": "accept", "content": {"name": "Eve"}}
BORROW = {"name": "library__borrow", "arguments": {"questions": [NAME]}}
CAN_ANSWER = {"elicitation": {}}


class Person:
    """Gives these answers in turn, and keeps the questions."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def __call__(self, context, params):
        self.questions.append(params)
        return ElicitResult(**self.answers.pop(0))


def test_questions_are_answered_within_one_charged_and_audited_call(library, join):
    answers = [ADA, {"action": "accept"}, {"action": "decline"}]
    agent = join(elicitation_callback=(person := Person(*answers)))
    questions = [NAME, SIGN_IN, form("Renew it?", renew={"type": "boolean", "default": True})]

    assert agent.result("library__borrow", questions=questions) == {"answers": answers}

    name, sign_in, renew = person.questions
    assert (name.message, name.requested_schema) == (NAME["message"], NAME["requestedSchema"])
    assert (sign_in.mode, sign_in.url) == ("url", SIGN_IN["url"])
    assert renew.requested_schema == questions[2]["requestedSchema"]
    assert (library.events, Charge.objects.count()) == (["lent"], 1)
    assert AuditEvent.objects.get(action="tool.called").outcome == "allowed"


def test_calls_that_ask_at_once_each_get_their_own_answer(library, join):
    async def repeat(context, params):
        return ElicitResult(action="accept", content={"name": params.message})

    agent, names = join(elicitation_callback=repeat), ["Ada", "Bo", "Cy"]
    calls = [agent.start("library__borrow", questions=[NAME | {"message": n}]) for n in names]
    answers = [call.result(60).structured_content["answers"] for call in calls]
    assert [answer["content"]["name"] for [answer] in answers] == names


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_a_client_that_cannot_answer_is_not_asked(library, join):
    result = join().result("library__borrow", questions=[NAME, SIGN_IN])
    assert result == {"answers": [{"action": "cancel"}] * 2}


@pytest.mark.parametrize(
    ("version", "era"), [("2025-11-25", STATELESS), (STATELESS_VERSION, HANDSHAKE)]
)
def test_a_client_that_knows_only_forms_is_sent_no_address(server, library, start_run, version):
    client = RawClient(server, start_run().token, version, CAN_ANSWER)
    reply = client.request("tools/call", name="library__borrow", arguments={"questions": [SIGN_IN]})
    assert reply["result"]["structuredContent"] == {"answers": [{"action": "cancel"}]}


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_an_approved_call_can_ask(library, join, start_run, admin):
    launched = start_run(autonomy_level="supervised", interactive_approvals=True)
    agent = join(launched, elicitation_callback=Person(ADA))
    call = agent.start("library__borrow", questions=[NAME])
    decision_take(admin, eventually(Decision.objects.pending().first).pk, Answer(approves=True))
    assert call.result(60).structured_content == {"answers": [ADA]}
    assert (library.events, Decision.objects.count()) == (["lent"], 1)


def test_a_replayed_answer_does_not_repeat_the_write(server, library, start_run, monkeypatch):
    client = RawClient(server, start_run().token, STATELESS_VERSION, CAN_ANSWER)
    retry = answering(client.request("tools/call", **BORROW), ADA)
    done = client.request("tools/call", **BORROW, **retry)
    assert done["result"]["structuredContent"] == {"answers": [ADA]}

    monkeypatch.setattr(exchange, "SECONDS_TO_FIND_CALL", 0.2)
    assert client.request("tools/call", **BORROW, **retry)["error"]["code"] == -32602
    assert (library.events, Charge.objects.count()) == (["lent"], 1)


@pytest.mark.parametrize("era", [STATELESS])
def test_another_run_cannot_answer_by_repeating_the_call(server, library, start_run):
    ours, theirs = (
        RawClient(server, start_run().token, STATELESS_VERSION, CAN_ANSWER) for _ in "ab"
    )
    asked = ours.request("tools/call", **BORROW)
    assert (
        theirs.request("tools/call", **BORROW, **answering(asked, EVE))["error"]["code"] == -32602
    )

    done = ours.request("tools/call", **BORROW, **answering(asked, ADA))
    assert (done["result"]["structuredContent"], library.events) == ({"answers": [ADA]}, ["lent"])


@pytest.mark.parametrize("era", [HANDSHAKE])
def test_another_run_cannot_answer_the_request(server, library, start_run):
    ours, theirs = (RawClient(server, start_run().token, "2025-06-18", CAN_ANSWER) for _ in "ab")
    theirs.headers["Mcp-Session-Id"] = ours.headers["Mcp-Session-Id"]
    with ours.exchange("tools/call", **BORROW) as messages:
        question = next(messages)
        theirs.answer(question, EVE)
        ours.answer(question, ADA)
        assert next(messages)["result"]["structuredContent"] == {"answers": [ADA]}


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_sampling_and_roots_are_refused_though_the_client_offers_them(library, join):
    async def sample(context, params):
        asked.append(params)
        return CreateMessageResult(role="assistant", content=text("Emma"), model="model")

    async def list_roots(context):
        asked.append(context)
        return ListRootsResult(roots=[])

    asked, agent = [], join(sampling_callback=sample, list_roots_callback=list_roots)
    wish = {"messages": [{"role": "user", "content": text("Name a book.")}], "maxTokens": 9}
    assert agent.refusal("library__consult", method="sampling/createMessage", params=wish)
    assert agent.refusal("library__consult", method="roots/list", params={})
    assert (asked, len(library.received("tools/call"))) == ([], 2)


@pytest.mark.parametrize("era", [HANDSHAKE])
def test_a_repeat_without_the_answer_is_asked_again(server, library, start_run):
    client = RawClient(server, start_run().token, STATELESS_VERSION, CAN_ANSWER)
    reply = client.request("tools/call", **BORROW)
    for answer in (None, {"action": "shrug"}, ADA):
        reply = client.request("tools/call", **BORROW, **answering(reply, answer))
    assert (reply["result"]["structuredContent"], library.events) == ({"answers": [ADA]}, ["lent"])


@pytest.mark.parametrize("era", [STATELESS])
def test_a_client_that_fails_to_answer_cancels_the_question(server, library, start_run):
    client = RawClient(server, start_run().token, "2025-11-25", CAN_ANSWER)
    with client.exchange("tools/call", **BORROW) as messages:
        error = {"code": -32603, "message": "No terminal"}
        client.send({"jsonrpc": "2.0", "id": next(messages)["id"], "error": error})
        assert next(messages)["result"]["structuredContent"] == {"answers": [{"action": "cancel"}]}


@pytest.mark.parametrize(("mode", "era"), CROSSED)
def test_a_tool_that_was_searched_for_can_ask(library, join, start_run):
    agent = join(start_run(tool_search=True), elicitation_callback=Person(ADA))
    assert agent.result("tool__call", **BORROW) == {"answers": [ADA]}
