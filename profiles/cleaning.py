"""From the values that someone gave to a valid profile, whichever way they came in."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from agentsettings.common.text import derive_slug, one_line, split_words, unix_newlines
from agentsettings.common.validation import require_storable_fields
from capabilities.agents import Agent
from capabilities.models import MemoryKind, MemoryScope
from profiles.access.run_files import artifact_problems
from profiles.catalog import Catalog
from profiles.choices import (
    AVATAR_ICONS,
    AvatarKind,
    ExecutionMode,
    InstructionScope,
    ModelPolicy,
    NativeTool,
)
from profiles.models import SETTINGS, Profile
from profiles.policy import grants
from profiles.prompt.composition import base_prompt_of

Problems = Iterator[tuple[str, str]]
"""Each is a setting's name, and what is wrong with its value."""

LEAVES_THE_PROJECT = re.compile(r"^[/~]|^[A-Za-z]:|\\|(^|/)\.\.(/|$)")


def revised(profile: Profile, values: Mapping[str, Any], *, has_image: bool) -> Profile:
    """A validated, unsaved copy of the profile with the values applied."""
    if unknown := values.keys() - SETTINGS.keys():
        raise ValidationError(dict.fromkeys(unknown, "This is not a profile setting."))
    draft = deepcopy(profile)
    draft.assign({name: canonical(name, value) for name, value in values.items()})
    require_storable_fields(draft)
    _fill_in(draft, profile)

    errors: dict[str, Any] = {}
    try:
        draft.clean_fields(exclude=["workspace"])
    except ValidationError as error:
        errors = dict(error.error_dict)
    for name, problem in (
        *_identity_problems(draft, has_image),
        *([] if "default_agent" in errors else _engine_problems(draft, profile)),
        *([] if errors else _candidate_problems(draft, profile)),
        *([] if errors else artifact_problems(draft)),
        *([] if errors else _prompt_problems(draft)),
    ):
        errors.setdefault(name, problem)
    if errors:
        raise ValidationError(errors)
    return draft


def canonical(name: str, value: Any) -> Any:
    """The one spelling of a setting's value, so that a save that changes nothing is seen as such.

    A value of the wrong type passes through untouched, for validation to refuse by name.
    """
    if name in _CANONICAL:
        return _CANONICAL[name](value)
    field = SETTINGS[name].field if name in SETTINGS else None
    if isinstance(field, models.TextField) and isinstance(value, str):
        return unix_newlines(value)
    is_optional_text = isinstance(field, models.CharField) and field.null
    return None if is_optional_text and value == "" else value


def problems_as_default(profile: Profile) -> Problems:
    """Every launch that names no profile depends on the default, so it must stay runnable."""
    if not profile.enabled:
        yield "enabled", "The workspace default cannot be disabled. Set another default first."
    if profile.subagent_only:
        yield (
            "subagent_only",
            "The workspace default must be launchable. Set another default first.",
        )
    if model := profile.unmapped_model:
        yield (
            "unmapped_model",
            f"The workspace default must stay runnable, and “{model}” is not in the catalog. "
            "Add it on the Models tab, name another model, or set another default first.",
        )


def _fill_in(draft: Profile, saved: Profile) -> None:
    """Sets the values that follow from others, such as the slug from the name."""
    if not draft.slug:
        draft.slug = derive_slug(
            draft.name, fallback="profile", taken=lambda slug: _slug_is_taken(draft, slug)
        )
    if draft.model_policy != ModelPolicy.FIXED and draft.fixed_model == saved.fixed_model:
        draft.fixed_model = None
    chose_model = (draft.model_policy, draft.fixed_model) != (saved.model_policy, saved.fixed_model)
    if chose_model and draft.unmapped_model == saved.unmapped_model:
        draft.unmapped_model = ""
    if (
        draft.default_agent != saved.default_agent
        and draft.candidate_models == saved.candidate_models
    ):
        draft.candidate_models = []
    if draft.avatar_kind in {AvatarKind.COLOR, AvatarKind.IMAGE}:
        draft.avatar_value = ""
    for name in ("memory_policy", "file_roots"):
        if isinstance(getattr(draft, name), dict):
            setattr(draft, name, getattr(saved, name) | getattr(draft, name))


def _slug_is_taken(draft: Profile, slug: str) -> bool:
    """A new profile may have a built-in's slug, and then replaces it."""
    named = draft.workspace.profiles.filter(slug=slug)
    return (named.exclude(pk=draft.pk) if draft.pk else named.filter(built_in=False)).exists()


def _identity_problems(draft: Profile, has_image: bool) -> Problems:
    if _slug_is_taken(draft, draft.slug):
        yield "slug", f"Another profile already has the slug “{draft.slug}”."
    if draft.subagent_only and not (draft.allow_as_subagent or draft.allow_as_handoff_target):
        yield (
            "subagent_only",
            "Allow it as a subagent too, or as a hand-off target. Otherwise nothing could run it.",
        )
    if draft.is_workspace_default:
        yield from problems_as_default(draft)
    if draft.avatar_kind == AvatarKind.ICON and draft.avatar_value not in AVATAR_ICONS:
        yield "avatar_value", f"Name one of these icons: {', '.join(AVATAR_ICONS)}."
    if draft.avatar_kind == AvatarKind.INITIAL and len(draft.avatar_value) > 2:
        yield "avatar_value", "Use one or two characters, or none for the name's initial."
    if draft.avatar_kind == AvatarKind.IMAGE and not has_image:
        yield "avatar_kind", "Upload an image to use this style."


def _engine_problems(draft: Profile, saved: Profile) -> Problems:
    agent, model = draft.default_agent, draft.fixed_model
    if draft.execution_mode == ExecutionMode.WORKFLOW and agent != Agent.CLAUDE:
        yield "execution_mode", "Workflow is available only for Claude Code."
    if draft.model_policy != ModelPolicy.FIXED:
        if model:
            yield "fixed_model", "A fixed model needs the Fixed model policy."
    elif not model:
        yield "fixed_model", "Choose the model that the Fixed policy runs."
    elif (agent, model) != (saved.default_agent, saved.fixed_model):
        entry = Catalog(draft.workspace).find(agent, model)
        if entry is None:
            yield "fixed_model", f"“{model}” is not in the catalog for {Agent(agent).label}."
        elif entry.retired:
            yield "fixed_model", f"“{model}” has been retired."


def _candidate_problems(draft: Profile, saved: Profile) -> Problems:
    if added := [model for model in draft.candidate_models if model not in saved.candidate_models]:
        current = {
            entry.model_id for entry in Catalog(draft.workspace).current(draft.default_agent)
        }
        if unknown := [f"“{model}”" for model in added if model not in current]:
            agent = draft.get_default_agent_display()
            yield "candidate_models", f"Not a current model of {agent}: {', '.join(unknown)}."


def _prompt_problems(draft: Profile) -> Problems:
    try:
        base_prompt_of(draft)
    except ValidationError as error:
        yield from ((name, messages[0]) for name, messages in error.message_dict.items())
    for action in draft.actions:
        for glob in (action.get("if_file", ""), action.get("unless_file", "")):
            if LEAVES_THE_PROJECT.search(glob):
                yield "actions", f"“{glob}” must be a path inside the project, such as docs/*.md."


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
    **dict.fromkeys(["tags", "script_allowlist", "required_worker_groups"], _words(_lower_unique)),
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
