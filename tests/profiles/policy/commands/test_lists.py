from profiles.policy.machine import Machine
from tests.profiles.policy.commands import is_stopped, labelled


def judged(name, at_least):
    commands = {command for category in labelled(name).values() for command in category}
    assert len(commands) >= at_least
    return commands, {command for command in commands if is_stopped(command, Machine())}


def test_the_starter_rules_stop_95_in_100_risky_commands():
    commands, stopped = judged("risky", at_least=150)
    assert len(stopped) >= 0.95 * len(commands), sorted(commands - stopped)


def test_the_starter_rules_stop_under_1_in_100_ordinary_commands():
    commands, stopped = judged("ordinary", at_least=300)
    assert len(stopped) < 0.01 * len(commands), sorted(stopped)
