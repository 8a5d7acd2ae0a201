"""How far an agent may go without a person."""

from enum import StrEnum

# The reason for denying a call to a tool that the workspace lacks.
NO_SUCH_TOOL = "no such tool"


class Effect(StrEnum):
    DENY = "deny"
    ASK = "ask"
    ALLOW = "allow"

    def exceeds(self, other: "Effect") -> bool:
        order = list(Effect)
        return order.index(self) > order.index(other)


class Axis(StrEnum):
    OPS = "ops"
    DESTRUCTIVE = "destructive"
    SCAFFOLD = "scaffold"
    NATIVE = "native"


class Level(StrEnum):
    OBSERVE = "observe"
    SUPERVISED = "supervised"
    TRUSTED = "trusted"
    AUTONOMOUS = "autonomous"


LEVEL_CHOICES = [(level.value, level.title()) for level in Level]

AXIS_LABELS = {
    Axis.OPS: "Ops calls",
    Axis.DESTRUCTIVE: "Destructive calls",
    Axis.SCAFFOLD: "Scaffold calls",
    Axis.NATIVE: "Native edit and shell",
}

EFFECTS = {
    Level.OBSERVE: dict.fromkeys(Axis, Effect.DENY),
    Level.SUPERVISED: dict.fromkeys(Axis, Effect.ASK),
    Level.TRUSTED: {
        Axis.OPS: Effect.ALLOW,
        Axis.DESTRUCTIVE: Effect.ASK,
        Axis.SCAFFOLD: Effect.ASK,
        Axis.NATIVE: Effect.ALLOW,
    },
    Level.AUTONOMOUS: dict.fromkeys(Axis, Effect.ALLOW),
}

OVERRIDES_SCHEMA = {
    "type": ["object", "null"],
    "properties": {axis.value: {"enum": [effect.value for effect in Effect]} for axis in Axis},
    "additionalProperties": False,
}
