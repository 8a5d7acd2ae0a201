"""Calls go through the gateway's own judging, holding and logging."""

import pytest
from django.core.cache import cache

from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.models import ServerTool
from governor.gateway import calls
from governor.gateway.judging import Request
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.learning import least_privilege, rule_proposals
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_of
from profiles.rules.services import rule_create, rule_delete
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, text
from tests.support.upstreams import offer, tool

ISSUE = {"owner": "acme", "repo": "api"}
PROPERTIES = {"force": {"type": "boolean"}, "labels": {"type": "array"}}
SUPERVISED = {
    "autonomy_level": "supervised",
    "capability_allowlist": ["gh.*"],
    "native_tools": ["shell", "edit"],
}


class Team:
    def __init__(self, owner, admin, member):
        self.owner, self.admin, self.member = owner, admin, member
        schema = {"type": "object", "properties": PROPERTIES}
        risky = {"annotations": {"destructiveHint": True}}
        tools = [tool("create_issue", inputSchema=schema), tool("wipe", **risky), tool("ship")]
        offer(owner, "gh", tools)
        self.profile = make_profile(owner, **SUPERVISED)
        self.project = project_create(owner, name="api").name

    def judge(self, name, arguments, profile=None, project=None):
        token = launch(self.member, profile or self.profile, project=project or self.project).token
        footprint = footprint_of(name, arguments, Machine()) if name == "native.shell" else None
        return calls.judge(Sessions().for_token(token), Request(name, arguments, None, footprint))

    def effect(self, name="gh.create_issue", profile=None, project=None, **arguments):
        return self.judge(name, arguments, profile, project).verdict.effect

    def answer(self, name="gh.create_issue", approves=True, by=None, **arguments):
        call = self.judge(name, arguments)
        decision = decision_take(by or self.admin, calls.admit(call).hold_id, Answer(approves))
        if approves:
            calls.admit_approved(Sessions(), call, decision)

    def approve_often(self, name="gh.create_issue", **arguments):
        for _ in range(3):
            self.answer(name, **arguments)

    def approve_issues(self, **arguments):
        for number in range(3):
            self.answer(**ISSUE, title=f"Fix bug {number}", **arguments)

    def proposals(self):
        rule_proposals.propose_rules(self.owner.workspace)
        return list(Decision.objects.pending().filter(kind="rule_proposal"))

    def accept(self):
        [proposal] = self.proposals()
        decision_take(self.owner, proposal.pk, Answer(approves=True))


@pytest.fixture
def team(owner, admin, member, monkeypatch):
    monkeypatch.setattr(rule_proposals, "LEAST_APPROVALS", 3)
    monkeypatch.setattr(rule_proposals, "LEAST_RUNS", 2)
    return Team(owner, admin, member)


def test_accepting_asks_first_and_then_spares_only_calls_like_those_approved(team, owner, pages):
    team.approve_issues()
    cache.clear()
    least_privilege.review_grants()
    proposal = Decision.objects.get(kind="rule_proposal")
    shown = text(pages.get("inbox"))
    assert "One person approved this call 3 times in 3 runs" in shown
    assert "has no argument but owner" in shown
    assert "it would have allowed 3 of 3 calls" in shown
    assert "Rule proposal" not in text(Pages(team.admin).get("inbox"), "article")

    question = pages.post("decision", proposal.pk, verdict="approve")
    assert (question.status_code, team.effect(**ISSUE, title="A new one")) == (409, "ask")
    pages.submit(question, "main form")

    new = ISSUE | {"title": "A new one"}
    assert isinstance(calls.admit(team.judge("gh.create_issue", new)), calls.Admitted)
    for other in ({"repo": "web"}, {"owner": "Acme"}, {"force": True}, {"labels": ["a b"]}):
        assert team.effect(**new | other) == "ask"
    for extra in ({"assignee": "acme"}, {"force": "true "}, {"body": "Two words"}, {"Repo": "api"}):
        assert team.effect(**new | extra) == "ask"
    assert team.effect("gh.ship", **new) == "ask"
    assert team.effect(profile=make_profile(owner, "B", **SUPERVISED), **new) == "ask"
    assert team.effect(project=project_create(owner, name="other").name, **new) == "ask"

    marked = ServerTool.objects.get(name="create_issue")
    marked.destructive = True
    marked.save()
    assert team.effect(**new) == "ask"


def test_an_approved_value_does_not_pass_under_another_name(team):
    team.approve_often(**ISSUE, draft=True)
    team.answer(**ISSUE, draft=True, body="Now and then")
    team.accept()
    extras = [{}, {"body": "New"}, {"force": True}]
    assert [team.effect(**ISSUE, draft=True, **e) for e in extras] == ["allow", "allow", "ask"]


def test_a_command_is_allowed_to_the_letter(team):
    team.approve_often("native.shell", command="pytest -k 'a[1]*'")
    team.answer("native.shell", approves=False, command="pytest")
    team.answer("native.shell", approves=False, command="echo '[withheld: 9 characters]'")
    team.accept()

    lines = ["pytest -k 'a[1]*'", "pytest -k 'a1'", "pytest -k 'a[1]*' x", "pytest"]
    lines += [f"{lines[0]}{more}" for more in ("; make", "\nmake", " > out")] + [f"A=1 {lines[0]}"]
    assert [team.effect("native.shell", command=c) for c in lines] == ["allow", *["ask"] * 7]


def test_a_push_that_was_always_approved_still_asks_on_the_default_branch(team, owner):
    rule_delete(owner, "push-to-default-branch")
    team.approve_often("native.shell", command="git push")
    team.accept()

    session = team.judge("native.shell", {"command": "git push"}).session
    on_main = footprint_of("native.shell", {"command": "git push origin main"}, Machine())
    request = Request("native.shell", {"command": "git push"}, None, on_main)
    assert team.effect("native.shell", command="git push") == "allow"
    assert calls.judge(session, request).verdict.effect == "ask"


def test_grave_or_unclear_calls_are_never_proposed(team):
    team.approve_often("gh.wipe", **ISSUE)
    team.approve_often(**ISSUE, token="ghp_" + "madeUp0" * 5)
    team.approve_often()
    for command in ("make deploy", "rm -rf build", "git reset --hard", "make $TARGET"):
        team.approve_often("native.shell", command=command)
    for amount in range(3):
        team.answer(amount=amount)
        team.answer(text=f"Any words {amount}")
        team.answer(url="https://example.com/graphql", body=f'{{"query": "{{ a{amount} }}"}}')
    team.project = "default"
    team.approve_often("native.shell", command="make test")
    assert team.proposals() == []


def test_only_enough_approvals_by_members_in_a_browser_count(team, owner):
    api = Api(owner)
    for _ in range(2):
        team.answer(**ISSUE)
    held = calls.admit(team.judge("gh.create_issue", ISSUE))
    assert api.post(f"/decisions/{held.hold_id}/approve").status_code == 200
    assert team.proposals() == []

    team.answer(by=owner, **ISSUE)
    member_remove(owner, team.admin.user.pk)
    assert team.proposals() == []
    for _ in range(2):
        team.answer(by=owner, **ISSUE)
    assert len(team.proposals()) == 1


def test_one_runs_approvals_are_not_enough(team):
    team.approve_issues()
    run_id = Decision.objects.first().run_id
    Decision.objects.update(run_id=run_id)
    AuditEvent.objects.filter(action="tool.held").update(run_id=run_id)
    assert team.proposals() == []


@pytest.mark.parametrize(
    ("rejected", "is_proposed"),
    [
        (ISSUE | {"title": "Spam"}, False),
        (ISSUE | {"body": "too long for the log " * 500}, False),
        (ISSUE | {"repo": "web", "title": "Fix bug 1"}, True),
    ],
)
def test_one_rejection_of_such_a_call_is_enough(team, rejected, is_proposed):
    team.answer(approves=False, **rejected)
    team.approve_issues()
    assert bool(team.proposals()) is is_proposed


@pytest.mark.parametrize("change", ["rejection", "ask", "deny", "override", "deploy", "trusted"])
def test_it_is_withdrawn_and_not_raised_again_once_it_no_longer_holds(team, owner, api, change):
    team.approve_issues()
    [proposal] = team.proposals()
    if change == "rejection":
        team.answer(approves=False, **ISSUE, title="Fix it all")
    elif change in ("ask", "deny"):
        rule_create(owner, {"name": "careful", "effect": change, "tools": ["gh.*"]})
    elif change == "override":
        profile_update(owner, team.profile, {"autonomy_overrides": {"ops": "ask"}})
    elif change == "trusted":
        profile_update(owner, team.profile, {"autonomy_level": "trusted"})
    else:
        assert api.patch("/mcps/gh/tools/create_issue", {"tier": "deploy"}).status_code == 200

    assert api.post(f"/decisions/{proposal.pk}/approve").status_code == 409
    assert team.proposals() == []


@pytest.mark.parametrize("approves", [False, True])
def test_it_does_not_come_back_after_a_rejection_or_the_rules_deletion(team, owner, approves):
    team.approve_often(**ISSUE, title="The same words")
    [proposal] = team.proposals()
    assert team.proposals() == [proposal]
    decision_take(owner, proposal.pk, Answer(approves))
    if approves:
        assert team.effect(**ISSUE, title="Other words") == "ask"
        rule_delete(owner, "allow-gh-create_issue")

    team.approve_issues()
    assert team.proposals() == []
