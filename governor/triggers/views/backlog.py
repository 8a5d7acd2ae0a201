from django import forms
from django.contrib import messages
from django.db.models import Max
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import project_named
from governor.runs.models import BacklogItem, Readiness, Run
from governor.runs.views.starting import DispatchForm, announce, refusals_on
from governor.triggers import backlog
from governor.triggers.views.workflows import workflow_choice


class ItemForm(forms.Form):
    title = forms.CharField(max_length=200)
    body = ProseField(
        label="Details", required=False, rows=6, help_text="With the title, the run's prompt."
    )
    readiness = forms.ChoiceField(choices=Readiness.choices)


@page(get=Right.READ)
def item_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    projects = actor.workspace.projects.all()
    name = request.GET.get("project")
    if name:
        project = project_named(actor, name)
    else:
        project = projects.filter(backlog__done=False).first() or projects[0]
    shows_done = request.GET.get("show") == "done"
    items = paginate(request, project.backlog.filter(done=shows_done))
    latest = _latest_runs(actor, list(items))
    context = {
        "projects": projects,
        "project": project,
        "shows_done": shows_done,
        "open_count": project.backlog.filter(done=False).count(),
        "done_count": project.backlog.filter(done=True).count(),
        "page": items,
        "rows": [(item, latest.get(item.pk)) for item in items],
    }
    return render_page(request, "backlog/list.html", context)


@page(get=Right.RUN, post=Right.RUN)
def item_new(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    project, form = project_named(actor, name), ItemForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            item = backlog.item_create(actor, project=name, **form.cleaned_data)
            messages.success(request, f"“{item}” added.")
            return _back_to(project)
    context = {"form": form, "project": project}
    return render_dialog(request, "backlog/form.html", context, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN, edits=True)
def item_edit(request: HttpRequest, actor: Actor, item_id: int) -> HttpResponse:
    item = backlog.get_item(actor, item_id)
    form = ItemForm(submitted(request), initial=model_to_dict(item))
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            item = backlog.item_update(actor, item_id, **form.cleaned_data)
            messages.success(request, f"“{item}” saved.")
            return _back_to(item.project, done=item.done)
    context = {"form": form, "item": item}
    return render_dialog(request, "backlog/form.html", context, status=form_status(form))


@page(post=Right.RUN)
def item_mark(request: HttpRequest, actor: Actor, item_id: int) -> HttpResponse:
    item = backlog.item_update(actor, item_id, readiness=request.POST.get("readiness", ""))
    messages.success(request, f"“{item}” marked as {item.get_readiness_display().lower()}.")
    return _back_to(item.project)


@page(post=Right.RUN)
def item_done(request: HttpRequest, actor: Actor, item_id: int) -> HttpResponse:
    item = backlog.item_update(actor, item_id, done="reopen" not in request.POST)
    messages.success(request, f"“{item}” {'marked as done' if item.done else 'reopened'}.")
    return _back_to(item.project)


@page(get=Right.RUN, post=Right.RUN)
def item_delete(request: HttpRequest, actor: Actor, item_id: int) -> HttpResponse:
    item = backlog.get_item(actor, item_id)
    if request.method == "POST":
        backlog.item_delete(actor, item_id)
        messages.success(request, f"“{item}” deleted.")
        return _back_to(item.project, done=item.done)
    context = {"subject": item, "consequence": "A run that is under way carries on."}
    return render_dialog(request, "components/confirm_delete.html", context)


@page(get=Right.RUN, post=Right.RUN)
def item_dispatch(request: HttpRequest, actor: Actor, item_id: int) -> HttpResponse:
    item, form = backlog.get_item(actor, item_id), DispatchForm(submitted(request), actor)
    form.fields["workflow"] = workflow_choice(
        actor, "The item is then its task, and its steps choose their profiles."
    )
    if form.is_valid():
        with refusals_on(form):
            run = backlog.item_dispatch(actor, item_id, **form.cleaned_data)
            if run.workflow_run_id:
                return redirect(run.led_workflow.page)
            announce(request, run)
            return _back_to(item.project)
    context = {"form": form, "item": item}
    return render_dialog(request, "backlog/dispatch.html", context, status=form_status(form))


def _latest_runs(actor: Actor, items: list[BacklogItem]) -> dict[int | None, Run]:
    """By item. One whose latest run is hidden from the viewer has none, not an older one."""
    by_item = Run.objects.filter(backlog_item__in=items).values("backlog_item")
    latest = by_item.annotate(latest=Max("pk")).values("latest")
    runs = Run.objects.visible_to(actor).filter(pk__in=latest)
    return {run.backlog_item_id: run for run in runs.defer("plan", "prompt", "answer", "diff")}


def _back_to(project: Project, *, done: bool = False) -> HttpResponse:
    show = "&show=done" if done else ""
    return redirect(f"{project.workspace.url('backlog')}?project={project.name}{show}")
