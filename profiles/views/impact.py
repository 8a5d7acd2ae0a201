"""The live impact preview, above a form's save bar."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.forms.advanced import AdvancedForm, RestoreForm
from profiles.forms.detail import DetailForm
from profiles.forms.prompt import PromptForm
from profiles.forms.raw import RawForm
from profiles.impact import impact_of
from profiles.rules import revised
from profiles.selectors import get_profile

FORMS = {
    form.__name__: form for form in (DetailForm, AdvancedForm, PromptForm, RawForm, RestoreForm)
}


@page(post=Right.MANAGE)
def impact(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    """Changes nothing. What could not be saved has no impact, and saving is what reports errors."""
    saved = get_profile(actor, pk=profile_id)
    form = FORMS.get(request.GET.get("form", ""), DetailForm)(saved, request.POST)
    context = {}
    if form.is_valid():
        with suppress(ValidationError):
            context["impact"] = impact_of(saved, revised(saved, form.values(), has_image=True))
    return render(request, "profiles/impact.html", context)
