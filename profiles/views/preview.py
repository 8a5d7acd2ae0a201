"""The live persona counter and prompt preview."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.text import unix_newlines
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles import prompt
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.tokens import count_tokens
from profiles.validators import LONG_TEXT_BYTES, PERSONA_TOKENS


def preview_context(profile: Profile, typed: Mapping[str, str]) -> dict[str, Any]:
    draft = copy(profile)
    for name, text in typed.items():
        # Longer text cannot be saved, and counting all of it would only waste time.
        setattr(draft, name, unix_newlines(text)[:LONG_TEXT_BYTES])
    parts = prompt.compose(prompt.Occasion(draft, draft.default_agent))
    return {
        "prompt_parts": parts,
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
    typed = {name: str(request.POST[name]) for name in prompt.SOURCES if name in request.POST}
    return render(
        request, "profiles/preview.html", preview_context(profile, typed) | {"live": True}
    )
