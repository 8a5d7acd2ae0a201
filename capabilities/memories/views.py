from typing import Any

from django import forms
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.web.edits import merged
from agentsettings.web.forms import ProseField, errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.memories import services
from capabilities.memories.services import browse, get_memory
from capabilities.models import MemoryKind, MemoryScope


class MemoryForm(forms.Form):
    name = forms.CharField(max_length=SLUG_LENGTH, help_text="A handle, such as release-day.")
    content = ProseField(rows=5, help_text="One thing, written so that it stands alone.")
    kind = forms.ChoiceField(
        choices=MemoryKind.choices,
        help_text="Semantic is a fact, episodic a past event, and procedural a how-to.",
    )
    scope = forms.ChoiceField(
        choices=MemoryScope.choices, help_text="Only you and your runs see a personal memory."
    )
    project = forms.ChoiceField(required=False, help_text="For the project scope only.")

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if actor.can_manage:
            projects = actor.workspace.projects.values_list("name", "name")
            self.fields["project"].choices = [("", "None"), *projects]  # type: ignore[attr-defined]
        else:
            del self.fields["project"]
            self.fields["scope"].widget.choices = [(MemoryScope.PERSONAL.value, "Personal")]

    def clean(self) -> None:
        """Clears the project when the scope changes away from it, as its box still shows one."""
        was_in_project = self.initial.get("scope") == MemoryScope.PROJECT
        if was_in_project and self.cleaned_data.get("scope") != MemoryScope.PROJECT:
            self.cleaned_data["project"] = ""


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
