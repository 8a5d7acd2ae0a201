"""One spelling for each value of a setting, so that a save that changes nothing is seen as such."""

from collections.abc import Callable
from typing import Any

from agentsettings.text import one_line, split_words, unix_newlines
from capabilities.models import MemoryKind, MemoryScope
from profiles.choices import InstructionScope, NativeTool
from profiles.policy import grants


def canonical(name: str, value: Any) -> Any:
    """A value of the wrong type passes through untouched, for validation to refuse by name."""
    return _CANONICAL[name](value) if name in _CANONICAL else value


def _text(tidy: Callable[[str], Any]) -> Callable[[Any], Any]:
    return lambda value: tidy(value) if isinstance(value, str) else value


def _words(tidy: Callable[[list[str]], list[str]]) -> Callable[[Any], Any]:
    def apply(value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(word, str) for word in value):
            return tidy(split_words(value))
        return value

    return apply


def _lower_unique(words: list[str]) -> list[str]:
    return list(dict.fromkeys(word.lower() for word in words))


def _in_order_of(known: list[str]) -> Callable[[Any], Any]:
    rank = {word: index for index, word in enumerate(known)}
    return _words(lambda words: sorted(_lower_unique(words), key=lambda word: rank.get(word, -1)))


def _names_or_all(value: Any) -> Any:
    """None is all of them."""
    names = _words(_lower_unique)(value)
    return None if isinstance(names, list) and "*" in names else names


def _whole(value: Any) -> Any:
    """JSON Schema takes 5.0 for an integer, and Python does not."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _by_key(tidiers: dict[str, Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def apply(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: tidiers[key](item) if key in tidiers else item for key, item in value.items()}

    return apply


_CANONICAL: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["name", "description", "avatar_value"], _text(one_line)),
    **dict.fromkeys(["slug", "color"], _text(lambda text: text.strip().lower())),
    **dict.fromkeys(
        ["persona", "instructions", "custom_base_prompt", "pr_template"], _text(unix_newlines)
    ),
    **dict.fromkeys(["tags", "script_allowlist", "required_worker_groups"], _words(_lower_unique)),
    **dict.fromkeys(
        ["fixed_model", "reasoning_effort", "autonomy_level", "theme"],
        _text(lambda text: text or None),
    ),
    "candidate_models": _words(lambda words: list(dict.fromkeys(words))),
    **dict.fromkeys(["allowed_callers", "visible_skills"], _names_or_all),
    "capability_allowlist": _words(grants.normalise),
    "native_tools": _in_order_of(NativeTool.values),
    "instruction_scopes": _in_order_of(InstructionScope.values),
    "denied_skills": _words(_lower_unique),
    "memory_policy": _by_key(
        {
            **dict.fromkeys(["auto_scopes", "read_scopes"], _in_order_of(MemoryScope.values)),
            **dict.fromkeys(["auto_kinds", "read_kinds"], _in_order_of(MemoryKind.values)),
            "auto_limit": _whole,
        }
    ),
    "retry_policy": _by_key({"attempts": _whole}),
}
