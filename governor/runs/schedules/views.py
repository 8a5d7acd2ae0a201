from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.histories import paginate_history
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.schedules.forms import ScheduleForm
from governor.runs.schedules.models import Schedule
from governor.runs.schedules.services import schedule_run_now
from governor.runs.triggers.services import trigger_create, trigger_named
from governor.runs.triggers.views import render_form


@page(get=Right.RUN, post=Right.RUN)
def schedule_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ScheduleForm(submitted(request), actor)
    if form.is_valid():
        with errors_beside_fields(form):
            schedule = trigger_create(actor, Schedule, **form.cleaned_data)
            messages.success(request, f"Schedule “{schedule}” created.")
            return redirect(schedule.page)
    return render_form(request, Schedule, form)


@page(get=Right.READ)
def schedule_detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    schedule = trigger_named(actor, Schedule, name)
    context = {
        "trigger": schedule,
        "is_open": schedule.is_open_to(actor),
        "page": paginate_history(request, schedule.firings.select_related("run")),
    }
    return render_page(request, "schedules/detail.html", context)


@page(post=Right.RUN)
def schedule_run(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    run = schedule_run_now(actor, name)
    return redirect(actor.workspace.url("run", run.pk))
