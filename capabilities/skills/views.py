from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.markdown import render_markdown
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.models.capability import MAX_SKILL_LENGTH
from capabilities.skills import export, services
from capabilities.skills.forms import NewSkillForm, SkillForm
from capabilities.skills.selectors import matching, skill_named, skills_of

SOURCES = {"built-in": "Built-in", "custom": "Custom"}


@page(get=Right.READ)
def gallery(request: HttpRequest, actor: Actor) -> HttpResponse:
    query, source = request.GET.get("q", ""), request.GET.get("source", "")
    skills = skills_of(actor.workspace)
    if source in SOURCES:
        skills = skills.filter(built_in=source == "built-in")
    context = {
        "page": paginate(request, matching(skills, query) if query else skills, per_page=48),
        "query": query,
        "source": source,
        "sources": SOURCES,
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
def export_all(request: HttpRequest, actor: Actor) -> HttpResponse:
    return export.download(skills_of(actor.workspace), "skills")


@page(get=Right.READ)
def export_one(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    return export.download([skill_named(actor.workspace, name)], name)


def _rendered(typed: str | None) -> str:
    return render_markdown((typed or "")[:MAX_SKILL_LENGTH])
