"""Calls that a rule leaves to a team."""

import json

import pytest
from django.core import mail

from agentsettings.common.errors import Refusal
from agentsettings.workspaces.models import Role, Scope
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.teams import team_create, team_update, teams_follow_groups
from governor.gateway import calls
from governor.gateway.holds import ledger
from governor.gateway.judging import Request
from governor.gateway.methods.native import _verdict_in
from governor.gateway.sessions import Sessions
from governor.inbox.notifications.delivery import mail_deciders
from governor.inbox.selectors import waiting_for
from governor.machines.check_ins import CheckIns
from profiles.policy.native import footprint_from_json
from profiles.rules.services import rule_create, rule_update
from profiles.services.active import active_set
from profiles.services.editing import Attachments, profile_create
from tests.governor.gateway.test_native_calls import withheld_question
from tests.profiles.policy.judging import rule
from tests.support.api import Api
from tests.support.cast import launch, make_profile, make_user
from tests.support.machines import Simulated
from tests.support.pages import Pages, html, text


@pytest.fixture
def teammate(workspace):
    return member_add(make_user("teammate"), workspace, Role.MEMBER)


@pytest.fixture
def team(owner, admin, member, teammate):
    people = [each.user.email for each in (admin, member, teammate)]
    return team_create(owner, name="Platform", members=people)


@pytest.fixture
def agent_of(owner):
    """Its calls are judged and admitted as the endpoint would, without waiting."""
    profile = make_profile(owner, autonomy_level="autonomous", native_tools=["shell"])

    def agent(person):
        token = launch(person, profile).token

        def call(*rules_on_machine):
            sent = withheld_question("make deploy", rules_on_machine)
            asked = _verdict_in(sent["asked"]) if "asked" in sent else None
            footprint = footprint_from_json(sent["footprint"])
            request = Request(sent["tool"], sent["arguments"], None, footprint, "", True, asked)
            return calls.judge(Sessions().for_token(token), request)

        return call

    return agent


def ask(owner, approver, name="deploys"):
    rule_create(
        owner, {"name": name, "effect": "ask", "tools": "native.shell", "approver": approver}
    )


def held(call):
    return ledger.read(calls.admit(call).hold_id).decision


def approve(actor, decision, scope=Scope.ADMIN):
    return Api(actor, scope).post(f"/decisions/{decision.pk}/approve").status_code


def test_a_teammate_reads_and_decides_in_the_inbox(owner, member, teammate, team, agent_of):
    ask(owner, "team:Platform")
    decision = held(call := agent_of(member)())
    other = member_add(make_user("other"), owner.workspace, Role.MEMBER)
    assert "make deploy" not in text(Pages(other).get("inbox"))
    assert approve(other, decision) == approve(teammate, decision, Scope.RUN) == 403
    assert [bool(waiting_for(each)) for each in (owner, teammate, member, other)] == [1, 1, 0, 0]

    pages = Pages(teammate)
    assert "make deploy" in text(inbox := pages.get("inbox", **{"for": "me"}))
    assert pages.submit(inbox, ".answer", verdict="approve").status_code == 302
    decision.refresh_from_db()
    assert calls.admit_approved(Sessions(), call, decision).approval.decided_by == str(
        teammate.user
    )


@pytest.mark.parametrize("also", ["person", "admin"])
def test_nobody_decides_their_own(also, owner, admin, team, agent_of):
    ask(owner, "team:Platform")
    ask(owner, also, "also")
    decision, pages = held(agent_of(admin)()), Pages(admin)
    assert not html(pages.get("inbox")).select(".answer")
    assert pages.post("decision", decision.pk, verdict="approve").status_code == 403
    assert (approve(admin, decision), list(waiting_for(admin))) == (403, [])
    assert approve(owner, decision) == 200


def test_two_teams_need_someone_who_is_in_both(owner, member, teammate, team, agent_of):
    security = team_create(owner, name="Security")
    ask(owner, "team:Platform")
    ask(owner, "team:Security", "secure")
    decision = held(agent_of(member)())
    assert approve(teammate, decision) == 403
    team_update(owner, security.pk, members=[teammate.user.email])
    assert approve(teammate, decision) == 200


def test_a_request_stays_with_its_team_not_its_name(owner, member, teammate, team, agent_of):
    ask(owner, "team:Platform")
    decision = held((call := agent_of(member))())
    team_update(owner, team.pk, name="Infra", members=[])
    team_create(owner, name="Platform", members=[teammate.user.email])
    assert held(call()) == decision
    assert approve(teammate, decision) == 403


@pytest.mark.parametrize(("old", "new"), [("team:Platform", "admin"), ("admin", "team:Platform")])
def test_an_answer_does_not_outlast_its_approver(old, new, owner, member, team, agent_of):
    ask(owner, old)
    first = held((call := agent_of(member))())
    rule_update(owner, "deploys", {"approver": new})
    second = held(waiting := call())
    assert (approve(owner, first), approve(owner, second)) == (409, 200)
    rule_update(owner, "deploys", {"approver": old})
    with pytest.raises(calls.CallRefused, match="it now needs"):
        calls.admit_approved(Sessions(), waiting, second)


def test_a_machines_question_keeps_the_teams_of_both_verdicts(
    owner, member, teammate, team, agent_of
):
    ask(owner, "person")
    on_machine = rule("ask", "native.shell", approver="team:Platform")
    assert approve(teammate, held(agent_of(member)(on_machine))) == 200

    gone = rule("ask", "native.shell", approver="team:Gone")
    rule_update(owner, "deploys", {"approver": "team:Platform"})
    decision = held(agent_of(member)(gone))
    assert (decision.payload["teams"], approve(teammate, decision)) == (["Gone", "Platform"], 403)


def test_the_team_is_mailed_but_not_the_person(owner, member, team, agent_of):
    ask(owner, "team:Platform")
    mail_deciders.call(held(agent_of(member)()).pk)
    assert [each.to for each in mail.outbox] == [["admin@example.com"], ["teammate@example.com"]]


def test_leaving_the_group_stops_the_next_call_and_reaches_machines(owner, member):
    teams_follow_groups(member.user, ["eng"])
    chosen = Attachments(chosen_teams=[team_create(owner, name="Platform", group="eng").pk])
    profile = profile_create(owner, {"name": "Ops", "runnable_by": "chosen"}, attachments=chosen)
    token = launch(member, profile).token
    active_set(member, profile)
    worker = CheckIns()
    machine = Simulated(member, lambda key, sent: json.loads(worker.answer(key, json.dumps(sent))))
    on_machine = machine.start()
    machine.check_in()
    assert "only chosen people" not in str(machine.standings[on_machine])
    session = Sessions().for_token(token)
    assert session.is_current()
    teams_follow_groups(member.user, [])
    assert not session.is_current()
    with pytest.raises(Refusal, match="only chosen people may run it"):
        Sessions().for_token(token)
    machine.check_in()
    assert "only chosen people may run it" in str(machine.standings[on_machine])
