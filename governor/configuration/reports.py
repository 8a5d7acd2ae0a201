"""What a plan or an apply found, and the difference that it shows for each thing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal

from django.core.exceptions import ValidationError

from agentsettings.web.diff import FieldDiff, Line, diff
from agentsettings.workspaces.access import Actor
from profiles.rules.replay import Replay, replay

REPLAY_SECONDS = 15
BLANK: tuple[Any, ...] = (None, "", [], {})

Values = Mapping[str, Any]
Action = Literal["create", "update", "delete"]


@dataclass(frozen=True)
class Change:
    action: Action
    kind: str
    name: str
    path: str
    fields: list[FieldDiff]


@dataclass(frozen=True)
class Remark:
    path: str
    message: str


@dataclass(frozen=True)
class Gains:
    who: list[str]
    gains: list[str]


@dataclass(frozen=True)
class Matches:
    effect: str
    examined: int
    matched: int
    went_ahead: int
    unjudged: int
    people: int
    stopped_early: bool


@dataclass(frozen=True)
class Replayed:
    """A side is None where there is no such rule. Both are if time ran out."""

    rule: str
    before: Matches | None
    after: Matches | None


@dataclass
class Report:
    status: Literal["unchanged", "planned", "applied", "refused"] = "unchanged"
    detail: str = ""
    commit: str = ""
    changes: list[Change] = field(default_factory=list)
    widens: list[Gains] = field(default_factory=list)
    conflicts: list[Remark] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    replays: list[Replayed] = field(default_factory=list)

    def totals(self) -> dict[Action, int]:
        actions = [change.action for change in self.changes]
        order: tuple[Action, ...] = ("create", "update", "delete")
        return {action: actions.count(action) for action in order if action in actions}


def differences(before: Values, after: Values, within: str = "") -> Iterator[FieldDiff]:
    """Nested values get dotted names, such as `tools.search.tier`."""
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if key == "rules" and not within:
            old, new = (_by_name(rules or ()) for rules in (old, new))
        is_on_both_sides = key in before and key in after
        if old == new or (old in BLANK and new in BLANK and not is_on_both_sides):
            continue
        sides = [side for side in (old, new) if side is not None]
        if all(isinstance(side, dict) for side in sides) and any(sides):
            yield from differences(old or {}, new or {}, f"{within}{key}.")
            continue
        shown = (value if key in side else "" for side, value in ((before, old), (after, new)))
        for each in diff(*({within + key: value} for value in shown)):
            yield FieldDiff(each.name, each.lines or [Line("same", "(empty)")])


def replays(
    actor: Actor, before: Mapping[str, Values], after: Mapping[str, Values]
) -> list[Replayed]:
    """Of each rule that changed, given all the rules by name."""
    found, deadline = [], monotonic() + REPLAY_SECONDS
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if old == new or (old and new and old == {**new, "reason": old["reason"]}):
            continue
        if monotonic() > deadline:
            old = new = None
        found.append(Replayed(name, _matches(actor, old), _matches(actor, new)))
    return found


def _matches(actor: Actor, rule: Values | None) -> Matches | None:
    if rule is None:
        return None
    try:
        found = replay(actor, {k: v for k, v in rule.items() if k != "approver"})
    except ValidationError:  # Its project or profile is new, so has made no call.
        found = Replay()
    effect = rule["effect"] + ("" if rule["mode"] == "enforce" else f" ({rule['mode']})")
    counts = found.examined, found.matched, found.went_ahead, found.unjudged, len(found.people)
    return Matches(effect, *counts, found.stopped_early)


def _by_name(rules: Any) -> Values:
    return {rule["name"]: {k: v for k, v in rule.items() if k != "name"} for rule in rules}
