from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.histories import paginate_history
from agentsettings.web.rendering import absolute_url, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.automations.models import Automation
from governor.runs.automations.services import automation_create, automation_replace_secret
from governor.runs.triggers.forms import TriggerForm
from governor.runs.triggers.services import own_trigger, trigger_named
from governor.runs.triggers.views import render_form


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def automation_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = TriggerForm(submitted(request), actor)
    if form.is_valid():
        with errors_beside_fields(form):
            return _show_secret(request, *automation_create(actor, **form.cleaned_data))
    return render_form(request, Automation, form)


@page(get=Right.READ)
def automation_detail(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    automation = trigger_named(actor, Automation, name)
    context = {
        "trigger": automation,
        "is_open": automation.is_open_to(actor),
        "url": absolute_url(request, automation.hook_path),
        "latest": automation.deliveries.first(),
        "page": paginate_history(request, automation.deliveries.select_related("run")),
    }
    return render_page(request, "automations/detail.html", context)


@never_cache
@page(get=Right.RUN, post=Right.RUN)
def automation_secret(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    if request.method == "POST":
        return _show_secret(request, *automation_replace_secret(actor, name))
    context = {"trigger": own_trigger(actor, Automation, name)}
    return render_dialog(request, "automations/replace_secret.html", context)


def _show_secret(request: HttpRequest, automation: Automation, secret: str) -> HttpResponse:
    context = {"secret": secret, "url": absolute_url(request, automation.hook_path)}
    return render_dialog(request, "automations/secret.html", context)
