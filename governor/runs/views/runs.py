from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.rendering import paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.ending import run_cancel
from governor.runs.plans import RUNNER_DEFAULTS
from governor.runs.selectors import get_run, visible_runs


@page(get=Right.READ)
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"page": paginate(request, visible_runs(actor).defer("plan", "report"))}
    return render_page(request, "runs/list.html", context)


@page(get=Right.READ)
def run_detail(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run = get_run(actor, run_id)
    settings = [
        (name.replace("_", " "), run.plan[name], run.plan["origins"][name])
        for name in [*RUNNER_DEFAULTS, "autonomy"]
    ]
    events = paginate(request, actor.workspace.audit_events.filter(run_id=run.pk), per_page=50)
    context = {"run": run, "settings": settings, "page": events}
    return render_page(request, "runs/detail.html", context)


@page(post=Right.RUN)
def cancel(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run_cancel(actor, run_id)
    messages.success(request, f"Run {run_id} cancelled.")
    return redirect(actor.workspace.url("run", run_id))
