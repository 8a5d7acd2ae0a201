"""A hook's questions about the CLI's own calls."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentsettings.backup.restoring import call_off_pending_work
from agentsettings.workspaces.models import AuditEvent, Scope
from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from governor.gateway.holds.kinds import is_left_to_person
from governor.gateway.models import Charge
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.machines.check_ins import CheckIns
from governor.protocol.native import METHOD
from governor.runner.everyday.withholding import withheld
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of
from profiles.rules.services import rule_create, rule_update
from profiles.services.active import active_set
from profiles.services.editing import profile_update
from tests.profiles.policy.judging import rule, shell, under
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.machines import Simulated
from tests.support.mcp import messages_in, post
from tests.support.pages import Pages, html, text
from tests.support.server import eventually

YES = Answer(approves=True)
TOKEN = "ghp_" + "madeUp0" * 5


class Hook:
    def __init__(self, server, token, profile, threads):
        self.server, self.token, self.profile, self._threads = server, token, profile, threads

    def send(self, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": METHOD, "params": params}
        *_, reply = messages_in(post(self.server, self.token, message))
        return reply.get("result") or reply["error"]

    def shell(self, command, can_prompt=False, **footprint):
        program, *words = command.split()
        footprint["commands"] = [{"program": program, "words": words}]
        question = {"arguments": {"command": command}, "footprint": footprint}
        return self.send(tool="native.shell", can_prompt=can_prompt, **question)

    def edit(self, path, change):
        question = {"arguments": {"path": path, "text": change}, "footprint": {"writes": [path]}}
        return self.send(tool="native.edit", can_prompt=False, change=change, **question)

    def start(self, ask, *arguments):
        return self._threads.submit(ask, *arguments)


@pytest.fixture
def hook_of(server, owner, member):
    def new(level="autonomous", **values):
        tools = ["read", "edit", "shell"]
        profile = make_profile(owner, autonomy_level=level, native_tools=tools, **values)
        return Hook(server, launch(member, profile).token, profile, threads)

    threads = ThreadPoolExecutor()
    yield new
    threads.shutdown(wait=False)


def add_rule(owner, name, effect, command, **more):
    when = {"commands": [command]}
    rule = {"name": name, "effect": effect, "tools": ["native.shell"], "when": when}
    rule_create(owner, rule | more)


def pending():
    return eventually(Decision.objects.pending().first)


def rows():
    return list(AuditEvent.objects.filter(action__startswith="tool.").order_by("pk"))


def test_a_call_is_decided_as_things_are_now_and_spends_nothing(hook_of, owner, settings):
    settings.READS_PER_MINUTE = 1
    hook = hook_of(max_tool_calls=1, ops_per_task=1)
    add_rule(owner, "no-make", "deny", "make", reason="Use just.", mode="watch")
    assert [hook.shell("make all")["effect"] for _ in range(3)] == ["allow"] * 3
    assert not Charge.objects.exists()
    assert rows()[-1].detail == {
        "arguments": {"command": "make all"},
        "footprint": {"commands": [{"program": "make", "words": ["all"]}]},
        "watched": {"no-make": "deny"},
    }

    rule_update(owner, "no-make", {"mode": "enforce"})
    answer = hook.shell("make all")
    assert (answer["effect"], answer["reason"].endswith("Use just.")) == ("deny", True)
    row = rows()[-1]
    assert (row.target, row.outcome, row.detail["rule"]) == ("native.shell", "denied", "no-make")

    profile_update(owner, hook.profile, {"native_tools": ["read"]})
    assert "not among the profile's native tools" in hook.shell("ls")["reason"]
    outside = hook.send(tool="outside.db.query", arguments={}, footprint={}, can_prompt=False)
    assert (outside["effect"], rows()[-1].target) == ("allow", "outside.db.query")


def test_the_log_gets_no_content_and_no_credential(hook_of):
    hook = hook_of()
    hook.edit("/work/a.py", "the file's content")
    hook.shell(f"login --password hunter2!x --token abc {TOKEN}")
    hook.shell("curl -u sam:hunter2!x https://example.com")
    hook.shell("ls", can_prompt=True, doubts=[f"{TOKEN} is in a variable"])
    logged = str([(row.detail, row.rule) for row in rows()])
    assert "/work/a.py" in logged
    assert [each for each in ("content", "hunter2", "abc", "ghp_") if each in logged] == []


@pytest.mark.parametrize(
    ("tool", "arguments", "kept"),
    [
        ("native.shell", {"command": "TOKEN=Hunter2x; curl https://$TOKEN.example"}, ".example"),
        ("native.shell", {"command": 'login --password "hunter2\\$x" now'}, "now"),
        ("native.shell", {"command": "docker login -p hunter2x a.example"}, "a.example"),
        ("outside.db.open", {"login": {"password": "/hunter2+X"}, "file": "/a.db"}, "/a.db"),
    ],
)
def test_a_footprint_does_not_show_what_its_arguments_hide(hook_of, tool, arguments, kept):
    footprint = footprint_as_json(footprint_of(tool, arguments, Machine()))
    hook_of().send(tool=tool, arguments=arguments, footprint=footprint, can_prompt=True)
    logged = rows()[-1].detail["footprint"]
    assert logged.keys() == footprint.keys()
    assert (kept in str(logged), "hunter2" in str(logged).lower()) == (True, False)


def test_a_malformed_question_is_an_error(hook_of):
    hook = hook_of()
    sound = {"tool": "native.read", "arguments": {}, "footprint": {}, "can_prompt": False}
    assert hook.send(**sound)["effect"] == "allow"
    for odd in (
        {"tool": "run.context"},
        {"tool": "outside.a." + "b" * 400},
        {"footprint": None},
        {"footprint": {"reads": "/etc"}},
        {"can_prompt": "yes"},
        {"change": 7},
    ):
        assert hook.send(**sound | odd)["code"] == -32602
    assert len(rows()) == 1


def test_the_cli_asks_only_what_is_its_persons_to_answer(hook_of, owner):
    hook = hook_of("supervised")
    add_rule(owner, "ask-me", "ask", "git push", approver="person", reason="Others pull this.")
    add_rule(owner, "ask-admin", "ask", "helm")
    assert hook.shell("ls", True)["effect"] == "ask"
    assert hook.shell("git push", True)["reason"].endswith("Others pull this.")
    assert [row.outcome for row in rows()] == ["prompted"] * 2
    assert not Decision.objects.exists()

    def waits_for_an_admin(command):
        asking = hook.start(hook.shell, command, True)
        assert pending().payload.get("approver") != "person"
        decision_take(owner, pending().pk, Answer(approves=False, note="No."))
        assert asking.result(30) == {
            "effect": "deny",
            "reason": f"{owner.user.email} rejected this: No.",
        }

    waits_for_an_admin("helm list")
    profile_update(owner, hook.profile, {"autonomy_overrides": {"native": "ask"}})
    waits_for_an_admin("ls")
    waits_for_an_admin("git push")


def test_an_approval_covers_one_edit_once(hook_of, owner, pages):
    hook = hook_of("supervised")
    refusal = hook.edit("/work/a.py", "<b>one</b>\ntwo")
    assert (refusal["effect"], f"/inbox/{pending().pk} " in refusal["reason"]) == ("deny", True)
    assert html(pages.get("inbox")).select("pre")[-1].get_text() == "<b>one</b>\ntwo"
    decision_take(owner, pending().pk, YES)

    changes = ["another", "<b>one</b>\ntwo", "<b>one</b>\ntwo"]
    assert [hook.edit("/work/a.py", each)["effect"] for each in changes] == [
        "deny",
        "allow",
        "deny",
    ]


def test_a_session_that_outlives_a_restore_cannot_spend_an_approval_again(server, owner, member):
    active_set(member, make_profile(owner, autonomy_level="supervised", native_tools=["edit"]))
    laptop = Simulated(
        member, lambda key, sent: json.loads(CheckIns().answer(key, json.dumps(sent)))
    )
    laptop.start()
    laptop.check_in()
    hook = Hook(server, laptop.token, None, None)
    hook.edit("/work/a.py", "one")
    decision_take(owner, (approved := pending()).pk, YES)
    call_off_pending_work()
    laptop.check_in()
    assert hook.edit("/work/a.py", "one")["effect"] == "deny"
    assert pending() != approved


def test_two_waiting_calls_do_not_share_one_approval(hook_of, owner):
    hook = hook_of("supervised", interactive_approvals=True)
    calls = [hook.start(hook.shell, "make") for _ in range(2)]
    eventually(lambda: len(rows()) == 2)
    decision_take(owner, Decision.objects.get().pk, YES)
    assert sorted(call.result(30)["effect"] for call in calls) == ["allow", "deny"]


def test_a_member_decides_what_a_rule_leaves_to_them_and_only_in_the_browser(
    hook_of, owner, member
):
    hook, pages = hook_of("supervised"), Pages(member)
    add_rule(owner, "ask-me", "ask", "git push", approver="person", reason="Others pull this.")
    hook.shell("ls")
    assert pages.post("decision", pending().pk, verdict="approve").status_code == 403
    decision_take(owner, pending().pk, Answer(approves=True, for_rest_of_run=True))
    assert hook.shell("pwd")["effect"] == "allow"

    pushing = hook.start(hook.shell, "git push --token abc123")
    asked, card = pending(), pages.get("inbox")
    assert text(card, "pre") == "git push --token [redacted]"
    assert "The rule ask-me asks about this call. Others pull this." in text(card)
    assert not html(card).select("[name=for_rest_of_run]")
    assert "abc123" in text(pages.get("decision_unmasked", asked.pk), "pre")
    assert Api(member, Scope.RUN).post(f"/decisions/{asked.pk}/approve").status_code == 403
    pages.post("decision", asked.pk, verdict="approve")
    assert pushing.result(30)["effect"] == "allow"
    assert rows()[-1].rule.endswith(f"{member.user.email} approved it")

    pushing = hook.start(hook.shell, "git push")
    asked = pending()
    rule_update(owner, "ask-me", {"approver": "admin"})
    pages.post("decision", asked.pk, verdict="approve")
    assert "it now needs an admin's approval" in pushing.result(30)["reason"]


def test_a_pause_refuses_waiting_calls_too_and_lifts_without_a_new_token(hook_of, owner):
    hook = hook_of()
    add_rule(owner, "ask-admin", "ask", "helm")
    waiting = hook.start(hook.shell, "helm list")
    pending()
    workspace_pause(owner, reason="An incident")
    for answer in (waiting.result(30), hook.shell("ls", True)):
        assert (answer["effect"], "paused: An incident" in answer["reason"]) == ("deny", True)
    assert not Decision.objects.pending().exists()
    assert [row.outcome for row in rows()] == ["denied"] * 2

    workspace_unpause(owner)
    assert hook.shell("ls")["effect"] == "allow"


def withheld_question(command, rules):
    """As a connected machine puts it, having judged all of it."""
    arguments = {"command": command}
    footprint = footprint_as_json(footprint_of("native.shell", arguments, Machine()))
    whole = {"tool": "native.shell", "arguments": arguments, "footprint": footprint}
    return withheld(whole | {"can_prompt": False}, (), shell(under(*rules), command))


def test_a_machines_ask_holds_a_call_whose_text_was_withheld(hook_of, owner):
    hook = hook_of()
    asking = rule("ask", "native.shell", "machine-saw-it", when={"commands": "echo"})
    waiting = {}
    for word in ("one", "two"):
        question = withheld_question(f"echo {word} > a.txt", [asking])
        waiting[word] = hook.start(lambda question: hook.send(**question), question)
        eventually(lambda: Decision.objects.pending().count() == len(waiting))
    first, second = Decision.objects.pending().order_by("pk")
    assert not is_left_to_person(first)
    assert {row.detail["rule"] for row in rows()} == {"machine-saw-it"}

    decision_take(owner, first.pk, YES)
    decision_take(owner, second.pk, Answer(approves=False))
    assert [each.result(10)["effect"] for each in waiting.values()] == ["allow", "deny"]


def test_a_machines_ask_never_makes_a_verdict_milder(hook_of, owner):
    hook = hook_of()
    mild = rule("ask", "native.shell", when={"commands": "make"}, approver="person")
    question = withheld_question("make all", [mild]) | {"can_prompt": True}
    assert hook.send(**question)["effect"] == "ask"

    add_rule(owner, "admins-only", "ask", "make")
    waiting = hook.start(lambda: hook.send(**question))
    assert not is_left_to_person(pending())
    decision_take(owner, pending().pk, YES)
    assert waiting.result(10)["effect"] == "allow"

    add_rule(owner, "never", "deny", "make")
    assert hook.send(**question)["effect"] == "deny"
    for wrong in (
        {"approver": "anyone"},
        {"by_rule": 1},
        {"rule": "x" * 2000},
        {"effect": "allow"},
    ):
        assert hook.send(**question | {"asked": question["asked"] | wrong})["code"] == -32602
