"""The helper against the real server, without the hook's process in between."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count

import pytest
from starlette.responses import HTMLResponse, JSONResponse

from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from agentsettings.workspaces.services.workspaces import project_create, workspace_update
from governor.inbox.models import Decision
from governor.learning.rollouts.assignment import side_of_person
from governor.learning.rollouts.services import rollout_start, rollout_stop
from governor.machines.services import machine_connect, machine_revoke
from governor.protocol.model_names import is_same as is_same_model
from governor.runner.everyday.helper import clock, sessions, store, uplink
from governor.runner.everyday.helper.answers import Helper
from governor.runner.everyday.home import Connection
from governor.runs.models import Run
from profiles.rules.services import rule_create
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_promote
from tests.support.cast import make_profile
from tests.support.factors import add_factor, require_factor
from tests.support.machines import FACTS
from tests.support.pages import Pages
from tests.support.server import eventually, lasting_port, serving
from tests.support.sessions import calls

AT_A_TERMINAL = ["CLAUDE_CODE_SESSION_ATTENDED=1", "CLAUDE_CODE_ENTRYPOINT=cli"]
HOUR = 3600


class Machine:
    """Claude Code's side of a helper, with a server that can be replaced, and clocks to set."""

    def __init__(self, actor, folder, monkeypatch):
        self.folder, self.checkout, self.port = folder, folder / "repo", lasting_port()
        self.row, self.credential = machine_connect(actor, key="laptop", **FACTS)
        self.server, self.running, self.numbers = ExitStack(), ExitStack(), count()
        self.transcript, self.parent = folder / "transcript.jsonl", os.getpid()
        self.wall = self.steady = 0
        real = clock.Moment.now

        def now(*_):
            wall, steady = real()
            return clock.Moment(wall + self.wall, steady + self.steady)

        monkeypatch.setattr(clock.Moment, "now", now)
        subprocess.run(["git", "init", "-q", "-b", "topic", self.checkout], check=True)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.checkout, text=True).strip()

    def serve(self, application=None):
        self.server.close()
        self.server.enter_context(serving(application, self.port))

    def restart(self, clients=("claude",), **options):
        self.running.close()
        url = f"http://127.0.0.1:{self.port}"
        connection = Connection(url, self.credential, clients, environment={"PATH": ""}, **options)
        self.helper = Helper(self.folder, connection)
        self.running.enter_context(self.helper.uplink)

    def sleep(self, seconds=6):
        self.wall, self.steady = self.wall + seconds, self.steady + seconds

    def hook(self, payload, *variables, source="user", client="claude", argument="", url=""):
        words = ["hook", source, client, url, str(self.parent), argument, *variables]
        return self.helper.handle(words, dict(payload), lambda: None)

    def payload(self, event, conversation="one", **more):
        where = {"cwd": str(self.checkout), "transcript_path": str(self.transcript)}
        return {"hook_event_name": event, "session_id": conversation, **where, **more}

    def event(self, *arguments, **more):
        return self.hook(self.payload(*arguments, **more))

    def call(self, tool, given, **more):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": str(next(self.numbers))}
        return self.payload("PreToolUse", **call, permission_mode="default", **more)

    def shell(self, command, *variables, **more):
        """Only judged. Nothing, or the verdict and its reason."""
        reply = self.hook(self.call("Bash", {"command": command}, **more), *variables)
        return ": ".join([*reply["hookSpecificOutput"].values()][1:]) if reply else ""

    def use(self, tokens, model="claude-sonnet-4-5"):
        usage = {"input_tokens": tokens, "output_tokens": 1}
        message = {"id": f"m{next(self.numbers)}", "model": model, "usage": usage}
        line = {"type": "assistant", "message": message | {"stop_reason": "end_turn"}}
        with self.transcript.open("a") as file:
            print(json.dumps(line | {"timestamp": datetime.now(UTC).isoformat()}), file=file)

    def runs(self):
        assert self.helper.status(str(self.checkout))["waiting_events"] == 0
        return list(Run.objects.order_by("pk"))

    def audited(self):
        self.runs()
        return [(each.detail["arguments"].get("command"), each.outcome) for each in calls()]


@pytest.fixture
def coder(transactional_db, owner):
    tools = ["read", "edit", "shell"]
    profile = make_profile(owner, persona="Be terse.", native_tools=tools, autonomy_level="trusted")
    return profile_promote(owner, profile)


@pytest.fixture
def machine(coder, owner, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AGENTSETTINGS_HOME", str(tmp_path / "data"))
    machine = Machine(owner, tmp_path, monkeypatch)
    with machine.server, machine.running:
        machine.serve()
        machine.restart()
        yield machine


def test_a_session_is_one_run_through_restarts_and_a_resumed_one_is_another(
    machine, owner, monkeypatch
):
    project_create(owner, name="app", repository="https://git.example.com/acme/app")
    machine.git("remote", "add", "origin", "https://git.example.com/me/fork")
    machine.git("remote", "add", "upstream", "https://me:hunter2@git.example.com/acme/app.git")
    machine.git("commit", "--allow-empty", "-qm", "First")

    assert "Be terse." in str(machine.event("SessionStart"))
    assert machine.event("UserPromptSubmit", prompt="Hello") == {}
    assert machine.shell("ls") == ""
    assert "dotenv-files" in machine.shell("cat .env")
    machine.use(100)
    machine.helper.look_after()
    machine.restart()
    machine.use(20)
    assert "Be terse." in str(machine.event("SessionStart", source="compact"))
    machine.event("SessionEnd")
    machine.use(3)
    monkeypatch.setattr(sessions, "LAST_LOOK_SECONDS", 0)
    machine.helper.look_after()
    assert machine.event("Stop") == {}

    [run] = machine.runs()
    assert (run.project.name, run.remote) == ("app", "https://git.example.com/acme/app.git")
    assert (run.branch, run.commit) == ("topic", machine.git("rev-parse", "HEAD"))
    assert (run.status, run.input_tokens, run.notes) == ("succeeded", 123, [])
    assert machine.audited() == [("ls", "allowed"), ("cat .env", "denied")]

    # Resumed in a process that is then killed.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as client:
        machine.parent = client.pid
        machine.event("SessionStart", source="resume")
        machine.event("UserPromptSubmit", prompt="Go on")
        machine.use(7)
        machine.helper.look_after()
        assert machine.runs()[1].status == "running"
    machine.helper.look_after()
    assert [(each.status, each.input_tokens) for each in machine.runs()][1:] == [("succeeded", 7)]


def test_no_content_and_no_credential_is_stored_to_be_sent(machine):
    machine.event("SessionStart")
    machine.server.close()
    machine.event("UserPromptSubmit", prompt="A private thought")
    machine.hook(machine.call("Write", {"file_path": "notes", "content": "A private note"}))
    machine.shell("cat > notes <<EOF\nA private letter\nEOF")
    machine.shell("mysql --password hunter22 app")
    machine.hook(machine.call("mcp__wiki__post", {"body": "A private page"}))
    machine.hook(machine.call("mcp__wiki__post", json.loads('{"a":' * 40 + "1" + "}" * 40)))

    waiting = machine.helper.store.next_batch()
    assert [event["outcome"] for event in waiting] == [*["allowed"] * 4, "denied"]
    assert "private" not in str(waiting).replace(str(machine.folder), "")
    assert "hunter22" not in str(waiting)


def test_a_pause_a_rule_and_a_cancel_bite_even_after_a_quiet_spell(machine, owner, api):
    assert machine.shell("ls", conversation="quiet") == machine.shell("ls") == ""
    workspace_pause(owner, reason="An incident")
    machine.sleep()
    assert "paused: An incident" in machine.shell("ls")

    # The other session takes the new policy first, while this one is left out of check-ins.
    machine.helper.sessions.find("claude", "quiet").active_at -= HOUR
    workspace_unpause(owner)
    rule_create(owner, {"name": "no-ls", "effect": "deny", "tools": ["native.shell"]})
    machine.sleep()
    assert "no-ls" in machine.shell("ls")
    assert "no-ls" in machine.shell("ls", conversation="quiet")

    api.post(f"/runs/{machine.runs()[1].pk}/cancel")
    machine.sleep()
    assert "has ended" in machine.shell("ls")
    assert machine.event("UserPromptSubmit", prompt="Go on")["decision"] == "block"


def test_an_ask_goes_to_the_prompt_or_else_to_the_inbox_and_survives_a_restart(machine, owner, api):
    when = {"commands": ["make deploy"]}
    rule = {"name": "deploys", "effect": "ask", "tools": ["native.shell"], "approver": "admin"}
    rule_create(owner, rule | {"when": when})
    assert machine.shell("git push --force", *AT_A_TERMINAL).startswith("ask: the rule force-")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(machine.shell, "make deploy", *AT_A_TERMINAL)
        decision = eventually(Decision.objects.first)
        machine.serve()
        assert not waiting.done()
        api.post(f"/decisions/{decision.pk}/approve", {})
        assert waiting.result() == ""
    assert Decision.objects.count() == 1

    machine.server.close()
    assert "nobody can be asked while the server is away" in machine.shell("git push --force")
    machine.serve()
    assert machine.audited()[0] == ("git push --force", "prompted")
    assert machine.audited()[-1] == ("git push --force", "denied")


def test_work_goes_on_offline_for_the_hours_allowed_and_is_audited_later(machine, owner):
    workspace_update(owner, offline_hours=2)
    machine.event("SessionStart")
    machine.server.close()
    machine.sleep(1.5 * HOUR)
    assert machine.shell("ls") == ""
    machine.restart()
    assert "Be terse." in str(machine.event("SessionStart", "begun offline"))
    assert "dotenv-files" in machine.shell("cat .env", conversation="begun offline")

    machine.wall -= 1.5 * HOUR
    machine.sleep(0.6 * HOUR)
    assert "allows 2 h of work without it" in machine.shell("pwd")
    machine.restart()
    assert "allows 2 h of work without it" in machine.shell("pwd")

    machine.serve()
    machine.sleep()
    assert machine.shell("id") == ""
    assert [outcome for _, outcome in machine.audited()] == ["allowed", *["denied"] * 3, "allowed"]
    assert len(machine.runs()) == 2

    # Set back while no helper was running, so nothing can tell how long the server has been away.
    machine.server.close()
    machine.running.close()
    machine.wall -= HOUR
    machine.restart()
    assert "allows 2 h of work without it" in machine.shell("pwd")


def test_a_quiet_day_does_not_use_up_the_hours_allowed_offline(machine, monkeypatch):
    monkeypatch.setattr(uplink, "CHECK_IN_SECONDS", 0.1)
    assert machine.runs() == []
    machine.sleep(25 * HOUR)
    eventually(machine.helper.uplink.offline_seconds_left)
    machine.server.close()
    machine.sleep(HOUR)
    assert machine.shell("ls") == ""


def test_a_session_begins_with_the_profile_that_was_chosen_a_moment_ago(machine, owner):
    assert "Be terse." in str(machine.event("SessionStart"))
    profile_promote(owner, make_profile(owner, name="Poet", persona="Rhyme."))
    assert "Rhyme." in str(machine.event("SessionStart", "two"))
    assert [run.notes for run in machine.runs()] == [[], []]


def test_a_session_with_no_profile_says_how_to_get_one(machine, owner, coder):
    coder.workspace.profiles.update(is_workspace_default=False)
    assert "no profile, so it can only read" in machine.shell("ls")
    profile_promote(owner, make_profile(owner, name="Reader", native_tools=["read"]))
    assert machine.shell("ls", conversation="two").endswith("the profile's native tools.")


def test_a_silent_server_is_waited_for_once(machine, monkeypatch):
    machine.event("SessionStart")
    machine.server.close()
    monkeypatch.setattr(uplink, "PATIENCE_SECONDS", 0.05)
    waits, wait = [], machine.helper.uplink._wait_for
    machine.helper.uplink._wait_for = lambda *given: waits.append(wait(*given))
    with socket.create_server(("127.0.0.1", machine.port)):
        machine.sleep()
        assert [machine.shell("ls") for _ in range(5)] == [""] * 5
    assert waits == [False]


def test_only_our_own_401_revokes_and_that_outlasts_a_restart(machine, owner):
    machine.event("SessionStart")
    for page in [HTMLResponse("Sign in"), JSONResponse({"detail": "Sign in"}, 401)]:

        async def portal(scope, receive, send, page=page):
            if scope["type"] == "http":
                await page(scope, receive, send)

        machine.serve(portal)
        machine.sleep()
        assert machine.shell("ls") == ""

    machine.serve()
    assert len(machine.audited()) == 2
    machine_revoke(owner, machine.row.pk)
    machine.sleep()
    assert "no longer connected" in machine.shell("ls")
    machine.server.close()
    machine.restart()
    assert "no longer connected" in machine.shell("ls", conversation="another")

    machine.serve()
    machine.credential = machine_connect(owner, key="laptop", **FACTS)[1]
    machine.restart()
    assert machine.shell("ls") == ""
    assert [outcome for _, outcome in machine.audited()][2:].count("denied") == 2


def test_a_suspended_machine_says_how_to_go_on_and_then_does(machine, owner):
    assert machine.shell("ls") == ""
    require_factor(owner.workspace)
    machine.sleep()
    assert "they open /w/acme/ in a browser" in machine.shell("ls")
    machine.server.close()
    machine.restart()
    assert "suspended. Acme requires a second factor" in machine.shell("ls")

    machine.serve()
    add_factor(Pages(owner))
    machine.sleep()
    assert machine.shell("ls") == ""
    assert [outcome for _, outcome in machine.audited()].count("denied") == 2


def test_a_full_outbox_refuses_and_says_so_and_a_backlog_is_delivered(machine, monkeypatch):
    machine.event("SessionStart")
    machine.server.close()
    monkeypatch.setattr(store, "BATCH_BYTES", 1000)
    assert [machine.shell(f"ls {number}") for number in range(6)] == [""] * 6
    with monkeypatch.context() as patch:
        patch.setattr(store, "MAX_BYTES", 1)
        assert "no room for more audit events" in machine.shell("ls")

    machine.serve()
    assert machine.audited() == [(f"ls {number}", "allowed") for number in range(6)]
    assert "refused unrecorded" in machine.runs()[0].notes[0]


def test_two_hooks_for_one_event_judge_and_brief_once(machine):
    start, call = machine.payload("SessionStart"), machine.call("Bash", {"command": "cat .env"})
    assert [bool(machine.hook(start, source=each)) for each in ("managed", "user")] == [True, False]
    assert machine.hook(call, source="managed") == machine.hook(call) != {}
    assert len(machine.audited()) == 1
    assert machine.hook(call) != {}
    assert len(machine.audited()) == 2

    cursor = call | {"hook_event_name": "preToolUse", "tool_name": "Shell", "cursor_version": "3"}
    assert machine.hook(cursor)["permission"] == "deny"
    machine.helper.look_after()
    machine.restart(clients=["claude", "cursor"])
    assert machine.hook(cursor) == {"permission": "allow"}
    assert machine.hook(cursor, client="cursor", argument="preToolUse")["permission"] == "deny"
    assert len(machine.audited()) == 4

    machine.helper.look_after()
    eventually(lambda: "cursor" in machine.runs()[0].machine.clients)

    ls = machine.call("Bash", {"command": "ls"})
    assert "login https://ours" in str(machine.hook(ls, source="managed", url="https://ours"))


def test_only_projects_leaves_other_checkouts_alone(machine, owner, tmp_path):
    project_create(owner, name="app", repository="https://git.example.com/acme/app")
    machine.git("remote", "add", "origin", "git@git.example.com:me/hobby")
    machine.restart(only_projects=True)
    assert machine.event("SessionStart") == {}
    assert machine.shell("cat .env") == ""
    assert machine.runs() == []
    assert machine.hook(machine.call("Read", {"file_path": ".env"}), source="managed")

    machine.git("remote", "set-url", "origin", "git@git.example.com:acme/app")
    assert "Be terse." in str(machine.event("SessionStart", "work"))
    assert "dotenv-files" in machine.shell("cat .env", conversation="work", cwd=str(tmp_path))


def test_a_call_to_the_gateway_is_matched_to_the_session_that_made_it(machine):
    def token(**arguments):
        call = {"name": "wiki__search", "arguments": arguments} if arguments else None
        return machine.helper.whose("claude", str(machine.checkout), call, wake=False)["token"]

    assert token() == ""
    ours = {"mcp_server": {"name": "agentsettings", "source": "user"}}
    for name in ("one", "two"):
        call = machine.call("mcp__agentsettings__wiki__search", {"q": name}, **ours)
        assert machine.hook(call | {"session_id": name}) == {}

    one, two = (machine.helper.sessions.find("claude", name).token for name in ("one", "two"))
    assert [token(q="one"), token(q="two"), token(q="one"), token()] == [one, two, two, two]
    assert machine.audited() == []


def test_a_session_follows_its_work_to_a_new_branch_but_not_back_to_the_default(machine):
    machine.event("SessionStart")
    for branch in ("fix", "main"):
        machine.git("switch", "-qc", branch)
        machine.use(1)
        machine.event("UserPromptSubmit", prompt="Go on")
        assert machine.runs()[0].branch == "fix"


def test_another_model_than_the_fixed_one_is_refused_until_it_is_switched(machine, owner, coder):
    profile_update(owner, coder, {"model_policy": "fixed", "fixed_model": "claude-haiku-4-5"})
    assert "Switch to" in machine.event("SessionStart", model="claude-opus-4-1")["systemMessage"]
    assert machine.event("UserPromptSubmit", prompt="Hello") == {}
    machine.use(1, "claude-opus-4-1")
    assert "fixes the model at claude-haiku-4-5" in machine.shell("ls")

    machine.event("UserPromptSubmit", prompt="I have switched")
    machine.use(1, "claude-haiku-4-5-20250929")
    machine.use(1, "claude-sonnet-4-5")
    assert machine.shell("ls") == ""
    notes = " ".join(machine.runs()[0].notes)
    assert "It used claude-opus-4-1" in notes
    assert "It used claude-sonnet-4-5" in notes


@pytest.mark.parametrize(
    ("fixed", "used", "is_same"),
    [
        ("claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", True),
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5[1m]", True),
        ("sonnet", "claude-sonnet-4-5@20250929", True),
        ("claude-sonnet-4", "claude-sonnet-4-5", False),
        ("o3", "o3-mini", False),
    ],
)
def test_a_model_is_known_however_its_provider_spells_it(fixed, used, is_same):
    assert is_same_model(fixed, used) == is_same


def test_a_damaged_store_is_set_aside(tmp_path):
    store.Store(tmp_path, "url")._database.close()
    [file] = tmp_path.glob("*.sqlite3")
    file.write_text("Not a database. " * 100)
    assert store.Store(tmp_path, "url").count_waiting() == 0
    assert file.with_suffix(".damaged").read_text().startswith("Not a database.")


def test_sessions_are_briefed_with_a_rollouts_prompt_until_it_goes_back(machine, owner, coder):
    def is_tried(conversation):
        machine.sleep()
        return "Be chatty." in str(machine.event("SessionStart", conversation))

    assert not is_tried("before")
    rollout = rollout_start(owner, coder, {"persona": "Be chatty."}, 99)
    while not side_of_person(rollout, owner.user.pk).on_trial:
        rollout_stop(owner, coder)
        rollout = rollout_start(owner, coder, {"persona": "Be chatty."}, 99)
    assert [is_tried("one"), is_tried("two")] == [True, True]
    rollout_stop(owner, coder)
    assert not is_tried("after")
    sides = [run.plan.get("rollout", {}).get("side") for run in machine.runs()]
    assert sides == [None, "trial", "trial", None]
