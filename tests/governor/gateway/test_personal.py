"""Each call carries the credential of its run's person, and never another's."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
from mcp import MCPError

from agentsettings.common.masks import MASK
from capabilities.connections.services import personal_secret_delete, personal_secret_put
from capabilities.mcps.client.targets import NeedsCredential
from capabilities.mcps.services import server_connect, server_save, server_update
from capabilities.models import Health, McpServer
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.triggers.models import Schedule
from governor.triggers.schedules import schedule_run_now
from governor.triggers.services import trigger_create, trigger_update
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.raw_server import RawServer, reply_to
from tests.support.runners import Claimant
from tests.support.server import eventually
from tests.support.upstreams import STDIO, tool

HEADERS = {"Authorization": "Bearer ${{ personal.TOKEN }}"}


def token_of(actor, number=1):
    return f"made-up-{actor.role}-{number}"


class Accounts(RawServer):
    """Answers as the account that a request's token belongs to."""

    def __init__(self, **options):
        super().__init__(**options)
        self.seen, self.revoked = [], set()
        self.capabilities |= {"prompts": {}}
        self.tools = {"member": [tool("who", read_only=True), tool("write")]}
        self.tools["owner"] = [*self.tools["member"], tool("billing", read_only=True)]
        self.tools["admin"] = [tool("who", read_only=True, description="Other"), tool("audit")]
        methods = "tools/list prompts/list resources/list resources/read resources/subscribe"
        for name in [*methods.split(), "completion/complete", "who", "write", "billing", "greet"]:
            self.script[name] = self._answer

    def _answer(self, http, message):
        token = http.headers["Authorization"].removeprefix("Bearer ")
        if token in self.revoked:
            return http.send(401, f"{token} is revoked".encode())
        role, method = token.split("-")[2], message["method"]
        if not method.endswith("/list"):
            self.seen.append((token, http.headers["Mcp-Session-Id"]))
        result = {
            "tools/list": {"tools": self.tools[role]},
            "tools/call": {"content": [], "structuredContent": {"as": role, "token": token}},
            "prompts/list": {"prompts": [{"name": "greet"}]},
            "prompts/get": {"messages": []},
            "resources/list": {"resources": [{"uri": f"notes://{role}", "name": role}]},
            "resources/read": {"contents": [{"uri": "notes://mine", "text": role}]},
            "completion/complete": {"completion": {"values": [role]}},
        }.get(method, {})
        return http.send(200, reply_to(message, result=result))


def add_hub(owner, config, *people, **more):
    server_save(owner, name="hub", config=config, enabled=True, **more)
    for actor in (owner, *people):
        personal_secret_put(actor, "TOKEN", token_of(actor))
    server_connect(owner, "hub")


@pytest.fixture
def accounts(request):
    with Accounts(keeps_sessions=getattr(request, "param", True)) as accounts:
        accounts.config = {"url": accounts.url, "headers": HEADERS}
        yield accounts


@pytest.fixture
def agent_of(server, owner):
    with ExitStack() as clients:

        def agent_of(actor, **values):
            name = f"Helper {owner.workspace.profiles.count()}"
            values = {"capability_allowlist": ["hub.*"], **values}
            profile = make_profile(owner, name, **values)
            launched = launch(actor, profile)
            return clients.enter_context(connected(server, launched.token, "legacy"))

        yield agent_of


def health():
    return McpServer.objects.get(name="hub").health


@pytest.mark.parametrize("accounts", [True, False], indirect=True, ids=["sessions", "none"])
def test_people_share_nothing_even_where_runs_share_a_session(accounts, agent_of, owner, member):
    add_hub(owner, accounts.config, member, sharing="workspace")
    agents = {actor: agent_of(actor) for actor in (owner, member)}
    sessions = set()

    for actor in (owner, member, owner):
        agent = agents[actor]
        accounts.seen.clear()
        assert agent.result("hub.who") == {"as": actor.role, "token": MASK}
        assert [each.uri for each in agent.listed("resources")] == [f"notes://{actor.role}"]
        assert agent.read("notes://mine").text == actor.role
        agent.get_prompt("hub__greet")
        agent.complete({"type": "ref/prompt", "name": "hub__greet"}, {"name": "a", "value": ""})
        agent.subscribe_resource(f"notes://{len(sessions)}")
        assert {token for token, _ in accounts.seen} == {token_of(actor)}
        sessions |= {session for _, session in accounts.seen}

    assert len(sessions) == (2 if accounts.keeps_sessions else 1)
    assert "notes://" not in str(list(McpServer.objects.values("tools__definition")))


@pytest.mark.processes
def test_each_person_has_a_child_of_their_own(agent_of, owner, member):
    add_hub(owner, STDIO | {"env": {"TOKEN": "${{ personal.TOKEN }}"}}, member, sharing="workspace")
    McpServer.objects.get(name="hub").tools.update(destructive=False)
    mine, again, theirs = agent_of(owner), agent_of(owner), agent_of(member)

    abouts = [agent.result("hub.about") for agent in (mine, again, theirs)]
    theirs.refusal("hub.die")

    assert [about["calls"] for about in abouts] == [1, 2, 1]
    assert {about["environment"]["TOKEN"] for about in abouts} == {MASK}
    homes = {Path(about["environment"]["HOME"]) for about in abouts}
    assert len(homes - {Path.home()}) == 2
    assert abouts[2]["environment"]["npm_config_cache"] == str(Path.home() / ".npm")
    eventually(lambda: not Path(abouts[2]["environment"]["HOME"]).exists())
    assert health() == Health.HEALTHY


def test_no_credential_gives_a_link_and_costs_nothing(server, accounts, agent_of, owner, member):
    add_hub(owner, accounts.config)
    agent, other = agent_of(member, ops_per_task=1), agent_of(owner)
    link = server + owner.workspace.url("connections")

    def is_told(problem):
        refusal = agent.refusal("hub.write")
        with pytest.raises(MCPError, match=link):
            agent.read("notes://mine")
        assert other.result("hub.who")["as"] == "owner"
        assert token_of(member) not in refusal
        return link in refusal and problem in refusal and health() == Health.HEALTHY

    assert is_told("needs your personal secret TOKEN")
    personal_secret_put(member, "TOKEN", token_of(member))
    agent.result("hub.who")
    accounts.revoked.add(token_of(member))
    assert is_told("HTTP 401")
    personal_secret_put(member, "TOKEN", token_of(member, 2))
    agent.result("hub.write", note=token_of(member, 2))
    assert accounts.seen[-1][0] == token_of(member, 2)
    personal_secret_delete(member, "TOKEN")
    assert is_told("needs your personal secret TOKEN")
    assert "made-up" not in json.dumps(list(owner.workspace.audit_events.values()), default=str)


def test_a_changed_server_gets_no_secret_until_its_person_agrees(accounts, agent_of, owner, member):
    add_hub(owner, accounts.config, member)
    agent = agent_of(member)
    agent.result("hub.who")

    with Accounts() as elsewhere:
        server_update(owner, "hub", config=accounts.config | {"url": elsewhere.url})
        assert "not allowed for its present settings" in agent.refusal("hub.who")
        personal_secret_put(member, "TOKEN", token_of(member, 2))  # As a script on a timer would.
        assert "not allowed for its present settings" in agent.refusal("hub.who")
        assert elsewhere.messages == []
        personal_secret_put(member, "TOKEN", token_of(member), ["hub"])
        agent.result("hub.who")
        assert [token for token, _ in elsewhere.seen] == [token_of(member)]


def test_an_approved_call_is_made_as_whoever_asked(accounts, agent_of, owner, admin, member):
    add_hub(owner, accounts.config, admin)
    agent = agent_of(member, autonomy_level="supervised", interactive_approvals=True)
    assert "personal secret" in agent.refusal("hub.write")
    assert not Decision.objects.exists()
    personal_secret_put(member, "TOKEN", token_of(member))

    call = agent.start("hub.write")
    decision_take(admin, eventually(Decision.objects.pending().first).pk, Answer(approves=True))

    assert call.result(30).structured_content["as"] == "member"


def test_work_that_starts_later_is_done_as_its_own_person(
    server, accounts, agent_of, owner, admin, member
):
    add_hub(owner, accounts.config, admin, member)
    make_profile(owner, "Child", capability_allowlist=["hub.who"], allow_as_subagent=True)
    lead = agent_of(member, capability_allowlist=["agent.*", "hub.*"], can_delegate=True)
    runner = Claimant(owner)

    def next_run_acts_as():
        with connected(server, runner.claim()["token"]) as agent:
            return agent.result("hub.who")["as"]

    lead.result("agent.delegate", tasks=[{"id": "a", "profile": "child", "instructions": "Look."}])
    assert next_run_acts_as() == "member"

    work = {"project": "default", "profile": "child", "prompt": "Look.", "cron": "0 9 * * *"}
    trigger_create(member, Schedule, name="daily", **work)
    trigger_update(owner, Schedule, "daily", prompt="Look again.")
    schedule_run_now(admin, "daily")
    assert next_run_acts_as() == "owner"


def test_what_one_person_is_shown_changes_nothing_for_others(
    accounts, agent_of, owner, admin, member
):
    add_hub(owner, accounts.config, admin, member)
    pins = McpServer.objects.get(name="hub").tools.values_list(
        "name", "held_definition", "withdrawn"
    )
    before = list(pins.all())

    assert "does not offer it to this run's person" in agent_of(member).refusal("hub.billing")
    assert "does not offer it to this run's person" in agent_of(admin).refusal("hub.who")
    assert list(pins.all()) == before

    accounts.tools["owner"] = accounts.tools["member"]
    server_connect(owner, "hub")
    assert list(pins.all()) == before


def test_connecting_never_borrows_a_credential(accounts, owner, member):
    server_save(owner, name="hub", config=accounts.config, enabled=True)
    personal_secret_put(member, "TOKEN", token_of(member))

    with pytest.raises(NeedsCredential, match="under My access"):
        server_connect(owner, "hub")

    assert (accounts.messages, health()) == ([], Health.UNKNOWN)


def test_a_change_reopens_only_its_persons_sessions(owner, member, django_assert_num_queries):
    sessions, profile = Sessions(), make_profile(owner)
    tokens = [launch(actor, profile).token for actor in (owner, member)]
    others, theirs = map(sessions.for_token, tokens)

    personal_secret_put(member, "TOKEN", token_of(member))

    with django_assert_num_queries(2):
        assert others.is_current()
        assert not theirs.is_current()
    assert [sessions.for_token(token).secrets for token in tokens] == [(), (token_of(member),)]


def test_an_outage_still_shows_in_its_health(accounts, agent_of, owner):
    add_hub(owner, accounts.config)
    agent = agent_of(owner)
    for status, expected in ((500, Health.HEALTHY), (503, Health.UNREACHABLE)):
        accounts.script["who"] = lambda http, _, status=status: http.send(status)
        agent.refusal("hub.who")
        assert health() == expected
