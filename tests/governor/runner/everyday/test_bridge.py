"""The SDK's client starts the real bridge, which asks a real helper and a real server."""

import os
import pty
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import anyio
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, PromptReference

from agentsettings.workspaces.models import AuditEvent, Project
from capabilities.mcps.services import server_connect, server_save
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.machines.services import machine_connect, machine_revoke
from governor.runner.everyday.home import Connection, commands_for
from governor.runs.models import Run
from profiles.rules.services import rule_create
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile
from tests.support.laptops import Laptop
from tests.support.library import HOURS, NAME, Library
from tests.support.mcp import Agent, Notices
from tests.support.sdk_server import HANDSHAKE
from tests.support.server import eventually, lasting_port, serving
from tests.support.upstreams import STDIO, add_server, have_ended, pids_of

pytestmark = pytest.mark.processes
in_both_eras = pytest.mark.parametrize("mode", ["legacy", "auto"])

TOOLS_CHANGED = "notifications/tools/list_changed"
CONFIRM = """
import sys
from pathlib import Path
from governor.runner.everyday.bridge.confirming import confirm_servers
print(len(list(confirm_servers(Path(sys.argv[1]), "claude", Path.cwd()))))
"""


class BridgedLaptop(Laptop):
    """Connected to a server that a test can stop and start. No client's settings are written."""

    def __init__(self, directory, person, stack):
        self.port, self.stack, self.server = lasting_port(), stack, stack.enter_context(ExitStack())
        self.url = self.start_server()
        super().__init__(directory, self.url, None, PATH=os.environ["PATH"])
        facts = {"name": "laptop", "system": "linux", "version": "1", "clients": {}}
        self.machine, self.credential = machine_connect(person, key="laptop", **facts)
        self.save_connection()

    def start_server(self):
        return self.server.enter_context(serving(port=self.port))

    def save_connection(self, only_projects=False):
        saved = Connection(self.url, self.credential, ["claude"], only_projects, self.environment)
        saved.save(self.folder)

    def tell(self, session, event, **more):
        payload = {"session_id": session, "hook_event_name": event, "cwd": str(self.checkout)}
        assert (told := self.hook("claude", payload | more)).returncode == 0, told.stderr

    def start_session(self, session="first"):
        self.tell(session, "SessionStart", source="startup")

    def confirm_servers(self, stdin, stderr=None):
        """Returns how many are left unconfirmed."""
        command = [sys.executable, "-c", CONFIRM, self.folder]
        where = {"cwd": self.checkout, "env": self.environment, "timeout": 60}
        return int(subprocess.check_output(command, stdin=stdin, stderr=stderr, **where)[-2:])

    def announce(self, session, tool, **arguments):
        """As the client does before each call."""
        ours = {"name": "agentsettings", "source": "user"}
        call = {"tool_name": f"mcp__agentsettings__{tool}", "tool_input": arguments}
        self.tell(session, "PreToolUse", mcp_server=ours, **call)

    @contextmanager
    def client(self, mode="auto", **options):
        program, *arguments = commands_for("claude", self.folder).bridge
        bridge = StdioServerParameters(
            command=program, args=arguments, env=self.environment, cwd=self.checkout
        )
        client = Client(stdio_client(bridge, sys.__stderr__), mode=mode, **options)
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as mcp:
            yield Agent(portal, mcp)


@pytest.fixture
def laptop(transactional_db, member, tmp_path):
    with ExitStack() as stack, BridgedLaptop(tmp_path, member, stack) as connected:
        yield connected


def grant(owner, *grants, **values):
    profile = make_profile(owner, capability_allowlist=list(grants), **values)
    profile_promote(owner, profile)
    return profile


def calls_of(tool):
    return AuditEvent.objects.filter(action="tool.called", target=tool).order_by("pk")


@in_both_eras
def test_all_that_the_gateway_offers_is_relayed_for_the_right_session(laptop, owner, mode):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "Ada"})

    async def note_progress(done, total, message):
        progress.append(done)

    library, notices, progress = Library(HANDSHAKE), Notices(), []
    town = {"town": {"type": "string", "x-mcp-header": "Town"}}
    library.tool(library.stamp, inputSchema={"type": "object", "properties": town})
    library.tools["stamp"] = library.tools["stamp"][0], lambda context, town: town
    add_server(owner, laptop.stack.enter_context(library.over_http()), "library")
    profile = grant(owner, "library.*", interactive_approvals=True)

    with laptop.client(mode, elicitation_callback=answer, message_handler=notices) as agent:
        assert "Find a book" in agent.client.instructions
        assert "library__borrow" in agent.tools()
        assert [prompt.name for prompt in agent.listed("prompts")] == ["library__review"]
        assert HOURS in [resource.uri for resource in agent.listed("resources")]
        assert "heard of no session" in agent.refusal("library__history")
        assert not Run.objects.exists()

        for session in ("first", "second"):
            laptop.start_session(session)
            laptop.announce(session, "library__find", uri=f"library://{session}")
        for session in ("first", "second"):
            agent.result("library__find", uri=f"library://{session}")
        conversations = dict(Run.objects.values_list("pk", "conversation"))
        made_by = [conversations[call.run_id] for call in calls_of("library.find")]
        assert made_by == ["first", "second"]

        review = agent.get_prompt("library__review", {"title": "Emma"})
        assert review.messages[0].content.text == "Review Emma."
        assert agent.read(HOURS).text == "Ely opens at nine"
        prompt = PromptReference(name="library__review")
        assert agent.complete(prompt, {"name": "title", "value": "E"}).completion.values
        assert agent.call("library__stamp", town="Århus").content[0].text == "Århus"
        agent.call_tool("library__shelve", {}, progress_callback=note_progress)
        assert progress == [1, 2, 3]
        with pytest.raises(MCPError, match="Unknown tool"):
            agent.call("nothing")
        with pytest.raises(MCPError, match="the limit is 4"):
            agent.call("library__find", uri="x" * 8_000_000)

        waiting = agent.start("library__wait")
        eventually(lambda: library.events == ["waiting"])
        waiting.cancel()
        eventually(lambda: library.events == ["waiting", "cancelled"])
        [given] = agent.result("library__borrow", questions=[NAME])["answers"]
        assert given["content"] == {"name": "Ada"}

        held = agent.start("run__ask", question="Which shelf?")
        question = eventually(Decision.objects.first)
        agent.result("library__history")
        decision_take(owner, question.pk, Answer(approves=True, note="The top one"))
        assert held.result(60).structured_content["answer"] == "The top one"

        with agent.following(HOURS):
            updated = "notifications/resources/updated"
            eventually(
                lambda: agent.call("library__change_hours") and notices.of(updated), pause=0.3
            )
            profile_update(owner, profile, {"capability_allowlist": ["library.*", "task.list"]})
            eventually(lambda: notices.of(TOOLS_CHANGED))
            assert "task__list" in agent.tools()


@in_both_eras
def test_a_client_outlasts_the_server_and_no_write_is_made_twice(laptop, owner, upstream, mode):
    async def never(context, arguments):
        await anyio.sleep_forever()

    add_server(owner, {"url": upstream.url})
    profile, notices = grant(owner, "hub.*"), Notices()
    upstream.handlers["write"] = never
    laptop.start_session()
    with laptop.client(mode) as agent:
        listed = agent.tools()
        cut_short = agent.start("hub__write")
        eventually(lambda: upstream.calls)
        laptop.server.close()
        assert "outcome unknown" in cut_short.result(60).content[0].text

    with laptop.client(mode, message_handler=notices) as agent, agent.following():
        assert agent.tools() == listed
        assert agent.listed("prompts") == []
        assert "cannot be reached" in agent.refusal("hub__write")
        profile_update(owner, profile, {"capability_allowlist": ["hub.*", "task.list"]})
        laptop.start_server()
        eventually(lambda: notices.of(TOOLS_CHANGED))
        assert "task__list" in agent.tools()
        agent.result("hub__read")
        assert [name for name, _ in upstream.calls] == ["write", "read"]

        machine_revoke(owner, laptop.machine.pk)
        assert agent.tools() == {}
        assert agent.call("hub__read").is_error


def test_a_disabled_profile_takes_the_tools_away_until_it_is_back(laptop, owner):
    profile, notices = make_profile(owner), Notices()
    Project.objects.update(profile=profile)
    laptop.start_session()
    with laptop.client(message_handler=notices) as agent, agent.following():
        listed = agent.tools()
        profile_update(owner, profile, {"enabled": False})
        eventually(lambda: notices.of(TOOLS_CHANGED))
        assert "disabled" in agent.refusal("run__context")
        notices.clear()
        profile_update(owner, profile, {"enabled": True})
        laptop.tell("first", "UserPromptSubmit", prompt="Go on")
        eventually(lambda: notices.of(TOOLS_CHANGED))
        assert agent.tools() == listed


def test_a_checkout_that_is_left_alone_is_offered_nothing(laptop):
    laptop.run("git", "remote", "add", "origin", "https://git.example/own/hobby")
    laptop.save_connection(only_projects=True)
    laptop.start_session()
    with laptop.client() as agent:
        assert agent.tools() == {}
        assert "matches no project" in agent.refusal("run__context")
    assert not Run.objects.exists()


@in_both_eras
def test_a_server_beside_the_agent_is_confirmed_and_its_content_stays(laptop, owner, mode):
    server_save(owner, name="near", config=STDIO, enabled=True, beside_agent=True)
    server_connect(owner, "near")
    profile = grant(owner, "near.*", autonomy_level="autonomous", tool_search=True)
    when = {"arguments": {"mood": ["bad"]}}
    rule_create(owner, {"name": "calm", "effect": "deny", "tools": ["near.*"], "when": when})
    edit = {"path": "notes.txt", "content": "Dear diary"}

    with laptop.client(mode) as agent:
        assert "near__about" in agent.tools()
        laptop.start_session()
        with subprocess.Popen(["echo", "y"], stdout=subprocess.PIPE) as agents_answer:
            assert laptop.confirm_servers(agents_answer.stdout) == 1
        assert "agentsettings doctor" in agent.refusal("near__about")
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"y\n")
        assert laptop.confirm_servers(terminal, terminal) == 0
        os.close(keyboard), os.close(terminal)

        about = agent.result("near__about", **edit)
        assert (about["arguments"], about["directory"]) == (edit, str(laptop.checkout))
        assert agent.result("tool__call", name="near.about", arguments=edit)["calls"] == 2
        assert "Unknown tool" in agent.refusal("near__abuot", **edit)
        assert "the rule calm" in agent.refusal("near__about", mood="bad")

        profile_update(owner, profile, {"autonomy_level": "supervised"})
        assert "needs a person's approval" in agent.refusal("near__about", **edit)
        decision_take(owner, Decision.objects.get().pk, Answer(approves=True))
        other = edit | {"content": "Dear DIARY"}
        assert "needs a person's approval" in agent.refusal("near__about", **other)
        assert agent.result("near__about", **edit)["calls"] == 3

        profile_update(owner, profile, {"autonomy_level": "autonomous"})
        assert "out of memory" in agent.refusal("near__die")
        assert calls_of("near.die").get().outcome == "failed"
        stragglers = pids_of(agent.result("near__about"))

    eventually(lambda: have_ended(stragglers))
    stored = str([*AuditEvent.objects.values("detail"), *Decision.objects.values("payload")])
    assert "notes.txt" in stored
    assert "Dear" not in stored
    assert "out of memory" not in stored
