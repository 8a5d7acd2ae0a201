from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agentsettings.web.pickers import Options
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.pickers import offered


@page(get=Right.READ)
def matches(request: HttpRequest, actor: Actor) -> HttpResponse:
    """What a profile picker's search finds, with the first match chosen."""
    query = request.GET.get("q", "").strip()
    profiles = offered(actor, query, only_usable="usable" in request.GET)
    options = Options.first_of(
        profiles.values_list("pk" if "ids" in request.GET else "slug", "name")
    )
    chosen = next(iter(options.labels), None) if query else None
    return render(request, "forms/picker.html#matches", {"options": options, "chosen": chosen})
