"""What watched rules would have done, as the gateway recorded it at the time."""

from collections.abc import Iterable

from agentsettings.common.autonomy import Effect
from agentsettings.workspaces.access import Actor, Right
from profiles.models import StoredRule
from profiles.rules.replay import MOST_CALLS, Replay, recent_calls


def sightings(actor: Actor, rules: Iterable[StoredRule]) -> dict[StoredRule, Replay]:
    actor.require(Right.MANAGE)  # As reading the audit log does.
    if not (by_name := {rule.name: rule for rule in rules}):
        return {}
    calls, is_cut = recent_calls(actor.workspace)
    found = {rule: Replay(stopped_early=is_cut) for rule in by_name.values()}
    decisions, read = set(), 0
    for event in calls.filter(detail__has_key="watched")[:MOST_CALLS].iterator():
        read += 1
        if (decision := event.detail.get("decision")) and decision in decisions:
            continue  # A repeat of a call that is held.
        decisions.add(decision)
        for name, effect in event.detail["watched"].items():
            # What a rule recorded while it had the opposite effect says nothing of it now.
            rule = by_name.get(name)
            if rule and (effect == Effect.ALLOW) == (rule.effect == Effect.ALLOW):
                found[rule].count(event)
    for each in found.values():
        each.stopped_early |= read == MOST_CALLS
    return found
