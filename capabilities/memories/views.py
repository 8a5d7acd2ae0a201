from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.memories import services
from capabilities.memories.forms import MemoryForm
from capabilities.memories.selectors import browse, get_memory
from capabilities.models import MemoryKind, MemoryScope


@page(get=Right.READ)
def memory_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = {name: request.GET.get(name, "") for name in ("q", "scope", "kind")}
    context = {
        "page": paginate(request, browse(actor, **filters)),
        "filters": filters,
        "is_filtered": any(filters.values()),
        "scopes": MemoryScope.choices,
        "kinds": MemoryKind.choices,
    }
    return render_page(request, "memories/tab.html", context, partials=["memory-list"])


@page(get=Right.RUN, post=Right.RUN)
def memory_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = MemoryForm(submitted(request), actor=actor)
    if form.is_valid():
        with errors_beside_fields(form):
            memory = services.memory_create(actor, **form.cleaned_data)
            messages.success(request, f"Memory “{memory}” created.")
            return redirect(actor.workspace.url("memories"))
    return render_dialog(request, "memories/form.html", {"form": form}, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN, edits=True)
def memory_edit(request: HttpRequest, actor: Actor, memory_id: int) -> HttpResponse:
    memory = get_memory(actor, memory_id)
    actor.require(services.right_to_change(memory))
    initial = model_to_dict(memory) | {"project": memory.project and memory.project.name}
    form = MemoryForm(submitted(request), actor=actor, initial=initial)
    if merged(request, form).is_valid():
        with errors_beside_fields(form):
            memory = services.memory_update(actor, memory_id, **form.cleaned_data)
            messages.success(request, f"Memory “{memory}” saved.")
            return redirect(actor.workspace.url("memories"))
    context = {"form": form, "memory": memory}
    return render_dialog(request, "memories/form.html", context, status=form_status(form))


@page(get=Right.RUN, post=Right.RUN)
def memory_delete(request: HttpRequest, actor: Actor, memory_id: int) -> HttpResponse:
    memory = get_memory(actor, memory_id)
    actor.require(services.right_to_change(memory))
    if request.method == "POST":
        services.memory_delete(actor, memory_id)
        messages.success(request, f"Memory “{memory}” deleted.")
        return redirect(actor.workspace.url("memories"))
    context = {"subject": memory, "consequence": "Runs that were launched with it keep their copy."}
    return render_dialog(request, "components/confirm_delete.html", context)
