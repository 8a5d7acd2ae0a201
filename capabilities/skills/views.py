from django import forms
from django.contrib import messages
from django.db.models import Q
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render

from agentsettings.common.characters import storable
from agentsettings.web.edits import merged
from agentsettings.web.forms import Picker, ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.web.templatetags.ui import render_markdown
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.agents import agent_choices
from capabilities.models import Skill
from capabilities.models.capability import MAX_SKILL_LENGTH
from capabilities.skills import export, services
from capabilities.skills.services import FIXED_WHEN_BUILT_IN, matching, skill_named, skills_of

SOURCES = {"built-in": "Built-in", "custom": "Custom"}
SCOPES = {
    "workspace": ("Whole workspace", Q(project=None, profile=None)),
    "project": ("One project", Q(project__isnull=False)),
    "profile": ("One profile", Q(profile__isnull=False)),
}


class SummaryForm(forms.Form):
    label = forms.CharField()
    description = ProseField(
        required=False,
        rows=2,
        help_text="Say when to use it. An agent decides from this whether to read the rest.",
    )


class NewSkillForm(SummaryForm):
    name = forms.CharField(
        label="Internal name",
        help_text="How profiles and agents refer to it, such as release-notes. It cannot change.",
    )

    field_order = ["name"]


class SkillForm(SummaryForm):
    agent_targets = forms.MultipleChoiceField(
        choices=agent_choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Select none and it applies to every agent.",
    )
    project = forms.ChoiceField(required=False, help_text="Only runs in this project get it.")
    profile = forms.CharField(
        required=False,
        help_text="Only runs of this profile get it, if its Visible and Denied skills allow.",
    )
    enabled = forms.BooleanField(
        label="Available to agents", required=False, help_text="When off, no run sees or reads it."
    )
    instructions = ProseField(
        label="Instructions (Markdown)",
        required=False,
        widget=forms.Textarea({"rows": 22, "class": "code"}),
    )

    def __init__(self, skill: Skill, data: QueryDict | None) -> None:
        super().__init__(data, initial=services.skill_values(skill))
        workspace = skill.workspace
        projects = [("", "Every project"), *workspace.projects.values_list("name", "name")]
        self.fields["project"].choices = projects  # type: ignore[attr-defined]
        profiles = workspace.profiles.order_by(Lower("name"), "slug").values_list("slug", "name")
        chosen = [self.initial["profile"], storable(self["profile"].value() or "")]
        self.fields["profile"].widget = Picker(
            profiles,
            kept={"": "Every profile", **dict(profiles.filter(slug__in=chosen))},
            search_url=workspace.url("profile_options"),
        )
        for name in FIXED_WHEN_BUILT_IN if skill.built_in else ():
            self.fields[name].disabled = True
            self.fields[name].help_text = "Fixed for a built-in skill."


@page(get=Right.READ)
def gallery(request: HttpRequest, actor: Actor) -> HttpResponse:
    query, source = request.GET.get("q", ""), request.GET.get("source", "")
    skills = services.with_details(skills_of(actor.workspace))
    if (scope := request.GET.get("scope", "")) in SCOPES:
        skills = skills.filter(SCOPES[scope][1])
    if source in SOURCES:
        skills = skills.filter(built_in=source == "built-in")
    context = {
        "page": paginate(request, matching(skills, query) if query else skills, per_page=48),
        "query": query,
        "source": source,
        "sources": SOURCES,
        "scope": scope,
        "scopes": {value: label for value, (label, _) in SCOPES.items()},
    }
    return render_page(request, "skills/gallery.html", context, partials=["skill-cards"])


@page(get=Right.MANAGE, post=Right.MANAGE)
def skill_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = NewSkillForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            skill = services.skill_create(actor, **form.cleaned_data)
            messages.success(request, f"Skill “{skill}” created. Open it to write it.")
            return redirect(actor.workspace.url("skills"))
    return render_dialog(request, "skills/new.html", {"form": form}, status=form_status(form))


@page(get=Right.READ, post=Right.MANAGE, edits=True)
def editor(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    skill = skill_named(actor.workspace, name)
    form = SkillForm(skill, submitted(request))
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            saved = services.skill_update(actor, name, **form.cleaned_data)
            messages.success(request, f"Skill “{saved}” saved.")
            return redirect(actor.workspace.url("skill", name))
    context = {"skill": skill, "form": form, "preview": _rendered(form["instructions"].value())}
    return render_page(request, "skills/editor.html", context, status=form_status(form))


@page(post=Right.MANAGE)
def preview(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"preview": _rendered(request.POST.get("instructions"))}
    return render(request, "skills/editor.html#preview", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def skill_delete(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    skill = skill_named(actor.workspace, name)
    if request.method == "POST":
        services.skill_delete(actor, name)
        messages.success(request, f"Skill “{skill}” deleted.")
        return redirect(actor.workspace.url("skills"))
    context = {
        "subject": skill,
        "blockers": ["it is built in, so it can only be disabled"] if skill.built_in else [],
        "consequence": "Runs can no longer read it, including those under way.",
    }
    return render_dialog(request, "components/confirm_delete.html", context)


@page(get=Right.READ)
def export_all(request: HttpRequest, actor: Actor) -> StreamingHttpResponse:
    return export.download(request, skills_of(actor.workspace), "skills")


@page(get=Right.READ)
def export_one(request: HttpRequest, actor: Actor, name: str) -> StreamingHttpResponse:
    return export.download(request, [skill_named(actor.workspace, name)], name)


def _rendered(typed: str | None) -> str:
    return render_markdown((typed or "")[:MAX_SKILL_LENGTH])
