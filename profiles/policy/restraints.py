"""What holds a run back, apart from the verdicts on its calls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Restraints:
    """Keys are worded for people, as what a run gains if the restraint is eased."""

    ceilings: Mapping[str, float] = field(default_factory=dict)
    """Limits, which are eased by raising them. One that is absent is no limit."""
    requirements: Mapping[str, float] = field(default_factory=dict)
    """Review, checks and where it must run, each with its pass mark if it has one."""

    def gains_over(self, before: "Restraints") -> Iterator[str]:
        for gain, most in before.ceilings.items():
            if gain not in self.ceilings or self.ceilings[gain] > most:
                yield gain
        for gain, mark in before.requirements.items():
            if gain not in self.requirements or self.requirements[gain] < mark:
                yield gain
