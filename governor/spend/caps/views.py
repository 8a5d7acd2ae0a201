from decimal import Decimal

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right, members_of
from agentsettings.workspaces.pages import page
from governor.runs.models import By, Cap, CapScope
from governor.runs.usage.caps import Standing, profile_standings, standings_of
from governor.runs.usage.totals import month_after, month_totals, this_month
from governor.spend.caps import services
from profiles.access.runnable import launchable_by
from profiles.models.profile import HAS_A_CAP

SUGGESTED = 200  # Of each kind. Any other name can be typed.


class AmountForm(forms.Form):
    monthly_usd = forms.DecimalField(
        label="Monthly cap (USD)",
        min_value=0,
        help_text="What has been spent this month counts against it already.",
    )


class CapForm(AmountForm):
    field_order = ["scope", "name"]

    scope = forms.ChoiceField(label="For", choices=CapScope.choices)
    name = forms.CharField(
        required=False,
        max_length=254,
        widget=forms.TextInput({"list": "cap-subjects", "autocomplete": "off"}),
        help_text="The team, the project or the person's address. None for the workspace.",
    )


@page(get=Right.READ)
def cap_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    workspace, caps = actor.workspace, paginate(request, Cap.objects.visible_to(actor))
    standings = standings_of(workspace.pk, caps)
    rows: list[tuple[Cap | None, Standing]] = list(zip(caps, standings, strict=True))
    if not caps.has_next():
        profiles = workspace.profiles.filter(HAS_A_CAP)
        profiles = profiles if actor.is_admin else profiles.filter(launchable_by(actor.user))
        profiles = profiles.only("workspace", "name", "monthly_token_cap", "monthly_cost_cap_usd")
        totals = month_totals(workspace.pk, [(By.PROFILE, profile.pk) for profile in profiles])
        for profile in profiles:
            spent = totals[By.PROFILE, profile.pk]
            rows += [(None, standing) for standing in profile_standings(profile, spent)]
    context = {"page": caps, "rows": rows, "resets_on": month_after(this_month())}
    return render_page(request, "caps/list.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def cap_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    workspace, form = actor.workspace, CapForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            cap = services.cap_create(actor, **form.cleaned_data)
            messages.success(request, f"The {cap} now has a cap.")
            return redirect(workspace.url("caps"))
    subjects = {
        "Team": workspace.teams.values_list("name", flat=True)[:SUGGESTED],
        "Project": workspace.projects.values_list("name", flat=True)[:SUGGESTED],
        "Person": members_of(workspace)
        .order_by("email")
        .values_list("email", flat=True)[:SUGGESTED],
    }
    context = {"form": form, "subjects": subjects}
    return render_dialog(request, "caps/form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def cap_edit(request: HttpRequest, actor: Actor, cap_id: int) -> HttpResponse:
    cap = services.get_cap(actor, cap_id)
    saved = {"monthly_usd": Decimal(f"{cap.monthly_usd.normalize():f}")}
    form = AmountForm(submitted(request), initial=saved)
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            services.cap_update(actor, cap_id, **form.cleaned_data)
            messages.success(request, f"The cap on the {cap} is saved.")
            return redirect(actor.workspace.url("caps"))
    context = {"form": form, "cap": cap}
    return render_dialog(request, "caps/form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def cap_delete(request: HttpRequest, actor: Actor, cap_id: int) -> HttpResponse:
    cap = services.get_cap(actor, cap_id)
    if request.method == "POST":
        services.cap_delete(actor, cap_id)
        messages.success(request, f"The cap on the {cap} is deleted.")
        return redirect(actor.workspace.url("caps"))
    context = {"subject": cap, "consequence": "It stops limiting spend at once."}
    return render_dialog(request, "caps/delete.html", context)
