"""The live persona counter and prompt preview."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.datastructures import MultiValueDict

from agentsettings.text import unix_newlines
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles import prompt
from profiles.forms.prompt import PromptControls
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.tokens import count_tokens
from profiles.validators import LONG_TEXT_BYTES, PERSONA_TOKENS

TEXTS = ["persona", "instructions", "custom_base_prompt"]
CHOICES = ["instructions_are_template", "fragments", "base_prompt", "base_prompt_preset"]


def preview_context(profile: Profile, typed: Mapping[str, Any]) -> dict[str, Any]:
    draft, warnings = copy(profile), []
    for name in typed.keys() & TEXTS:
        # Longer text cannot be saved, and counting all of it would only waste time.
        setattr(draft, name, unix_newlines(typed[name])[:LONG_TEXT_BYTES])
    for name in CHOICES if "base_prompt" in typed else []:
        field = PromptControls.base_fields[name]
        try:
            setattr(
                draft,
                name,
                field.clean(field.widget.value_from_datadict(typed, MultiValueDict(), name)),
            )
        except ValidationError as error:
            warnings += error.messages
    parts = prompt.compose(prompt.Occasion(draft, draft.default_agent))
    try:
        if base := prompt.base_prompt_of(draft):
            parts.insert(0, prompt.Part("Base prompt", base))
    except ValidationError as error:
        warnings += error.messages
    return {
        "prompt_parts": parts,
        "prompt_warnings": warnings + prompt.instructions_of(draft).warnings,
        "prompt_tokens": count_tokens(prompt.system_prompt(parts)),
        "persona_tokens": count_tokens(draft.persona),
        "persona_limit": PERSONA_TOKENS,
    }


@page(post=Right.READ)
def preview(request: HttpRequest, actor: Actor, profile_id: int | None = None) -> HttpResponse:
    """Changes nothing. It is a POST only because a prompt does not fit in a URL."""
    profile = (
        get_profile(actor, pk=profile_id) if profile_id else Profile(workspace=actor.workspace)
    )
    context = preview_context(profile, request.POST) | {"live": "persona" in request.POST}
    return render(request, "profiles/preview.html", context)
