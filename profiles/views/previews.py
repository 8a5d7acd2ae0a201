"""The parts of a page that update as someone types or picks."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.datastructures import MultiValueDict

from agentsettings.common.text import unix_newlines
from agentsettings.web.forms import Options
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.mcps.forms import AudienceForm
from capabilities.mcps.selectors import server_named
from profiles.access.effective import gains_by
from profiles.access.impact import impact_of
from profiles.cleaning import revised
from profiles.forms.advanced import AdvancedForm, RestoreForm
from profiles.forms.base import control
from profiles.forms.detail import DetailForm
from profiles.forms.pickers import offered
from profiles.forms.prompt import PromptForm
from profiles.forms.raw import RawForm, WholeForm
from profiles.models import Profile
from profiles.prompt import composition
from profiles.prompt.templates import instructions_of
from profiles.selectors import get_profile
from profiles.tokens import count_tokens
from profiles.validators import LONG_TEXT_BYTES, PERSONA_TOKENS

PROMPT_TEXTS = ["persona", "instructions", "custom_base_prompt"]
PROMPT_CHOICES = ["instructions_are_template", "fragments", "base_prompt", "base_prompt_preset"]

FORMS = {
    form.__name__: form
    for form in (DetailForm, AdvancedForm, PromptForm, RawForm, RestoreForm, WholeForm)
}


def preview_context(profile: Profile, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The prompt that the profile would give with what has been typed so far."""
    draft, warnings = copy(profile), []
    for name in typed.keys() & PROMPT_TEXTS:
        # Longer text cannot be saved, and counting all of it would only waste time.
        setattr(draft, name, unix_newlines(typed[name])[:LONG_TEXT_BYTES])
    for name in PROMPT_CHOICES if "base_prompt" in typed else []:
        field = PromptForm.base_fields.get(name) or control(name)
        try:
            value = field.widget.value_from_datadict(typed, MultiValueDict(), name)
            setattr(draft, name, field.clean(value))
        except ValidationError as error:
            warnings += error.messages
    parts = composition.compose(composition.Occasion(draft, draft.default_agent))
    try:
        if base := composition.base_prompt_of(draft):
            parts.insert(0, composition.Part("Base prompt", base))
    except ValidationError as error:
        warnings += error.messages
    return {
        "prompt_parts": parts,
        "prompt_warnings": warnings + instructions_of(draft).warnings,
        "prompt_tokens": count_tokens(composition.system_prompt(parts)),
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


@page(post=Right.MANAGE)
def impact(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    """Changes nothing. It stays empty for an invalid form, whose errors are shown on saving."""
    saved = get_profile(actor, pk=profile_id)
    form = FORMS.get(request.GET.get("form", ""), DetailForm)(saved, request.POST)
    context: dict[str, Any] = {"saved": saved}
    if form.is_valid():
        with suppress(ValidationError):
            draft = revised(saved, form.values(), has_image=True)
            context |= {"draft": draft, "impact": impact_of(saved, draft)}
    return render(request, "profiles/consequences.html", context)


@page(get=Right.READ)
def server_gains(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    """Who gains an MCP server's tools. Its page loads this, as it cannot import profiles."""
    server = server_named(actor, name)
    choice = AudienceForm(request.GET, server=server)
    if is_preview := choice.is_valid() and choice.cleaned_data["named_only"] != server.named_only:
        server.named_only = not server.named_only  # Never saved.
    found, after = gains_by(server, request.GET.get("after", ""))
    context = {"server": server, "gains": found, "after": after, "follows": "more" in request.GET}
    return render_page(request, "mcps/gains.html", context | {"is_preview": is_preview})


@page(get=Right.READ)
def picker_matches(request: HttpRequest, actor: Actor) -> HttpResponse:
    """What a profile picker's search finds, with the first match chosen."""
    query = request.GET.get("q", "").strip()
    profiles = offered(actor, query, only_usable="usable" in request.GET)
    options = Options.first_of(
        profiles.values_list("pk" if "ids" in request.GET else "slug", "name")
    )
    chosen = next(iter(options.labels), None) if query else None
    return render(request, "forms/picker.html#matches", {"options": options, "chosen": chosen})
