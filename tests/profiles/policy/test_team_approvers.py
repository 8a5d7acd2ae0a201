import pytest

from profiles.policy.rules import rule_gains
from tests.profiles.policy.judging import rule, shell, under


def asking(*approvers):
    return [rule("ask", "native.shell", f"r{n}", approver=who) for n, who in enumerate(approvers)]


@pytest.mark.parametrize(
    ("approvers", "approver", "teams"),
    [
        (["person", "team:a"], "team", ("a",)),
        (["team:b", "team:a", "team:b"], "team", ("a", "b")),
        (["team:a", "admin"], "admin", ("a",)),
    ],
)
def test_whoever_answers_must_satisfy_every_rule(approvers, approver, teams):
    verdict = shell(under(*asking(*approvers)), "ls")
    assert (verdict.approver, verdict.teams) == (approver, teams)


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [
        ("admin", "team:a", "without an admin"),
        ("team:a", "admin", "without the team a"),
        ("team:a", "person", "without the team a"),
        ("team:a", "team:b", "without the team a"),
        ("person", "team:a", "if the team a approves"),
    ],
)
def test_any_change_to_or_from_a_team_widens(before, after, gain):
    assert rule_gains(asking(before), asking(after))[0].endswith(gain)


def test_another_rule_for_the_same_calls_and_team_widens_nothing():
    assert rule_gains(asking("team:a"), asking("team:a", "team:a", "admin")) == []
