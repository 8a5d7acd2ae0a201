"""Rules say which calls a run may make, where grants say which tools."""

from profiles.policy.rules.loosening import rule_gains
from profiles.policy.rules.rule import Approver, Condition, Mode, Rule, RuleError
from profiles.policy.rules.ruleset import RuleSet, Watched, replay

__all__ = [
    "Approver",
    "Condition",
    "Mode",
    "Rule",
    "RuleError",
    "RuleSet",
    "Watched",
    "replay",
    "rule_gains",
]
