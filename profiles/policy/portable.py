"""An `Access` as JSON, so that a machine can judge the calls of its clients' own tools.

Only what those verdicts depend on is carried. The gateway judges every other call.
"""

from typing import Any

from agentsettings.common.autonomy import Axis, Effect, Level
from profiles.policy.access import Access, Limit
from profiles.policy.rules import Mode, Rule, RuleSet


def access_as_json(access: Access) -> dict[str, Any]:
    return {
        "autonomy": access.autonomy.value,
        "autonomy_origin": access.autonomy_origin,
        "overrides": {axis.value: effect.value for axis, effect in access.overrides.items()},
        "override_origins": {axis.value: at for axis, at in access.override_origins.items()},
        "interactive_approvals": access.interactive_approvals,
        "native_tools": list(access.native_tools),
        "limits": [
            {"origin": limit.origin, "native_tools": sorted(limit.native_tools)}
            for limit in access.limits
            if limit.native_tools is not None
        ],
        "rules": [rule.as_json() for rule in access.rules if rule.mode is not Mode.OFF],
        "paused": access.paused,
    }


def access_from_json(given: Any) -> Access:
    """Raises ValueError for anything that this release cannot enforce whole."""
    if not isinstance(given, dict) or given.keys() != access_as_json(Access()).keys():
        raise ValueError("The policy is damaged, or was written by another release.")
    try:
        return Access(
            autonomy=Level(given["autonomy"]),
            autonomy_origin=given["autonomy_origin"],
            overrides={Axis(axis): Effect(effect) for axis, effect in given["overrides"].items()},
            override_origins={Axis(axis): at for axis, at in given["override_origins"].items()},
            interactive_approvals=given["interactive_approvals"],
            native_tools=tuple(given["native_tools"]),
            limits=tuple(
                Limit(limit["origin"], native_tools=frozenset(limit["native_tools"]))
                for limit in given["limits"]
            ),
            rules=RuleSet(map(Rule.from_json, given["rules"])),
            paused=given["paused"],
        )
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("The policy is damaged.") from error
