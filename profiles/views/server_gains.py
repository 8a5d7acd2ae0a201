from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.mcps.selectors import server_named
from profiles.server_gains import gains_by


@page(get=Right.READ)
def gains(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    """A part of the server's page, which is served by a layer that knows nothing of profiles."""
    server = server_named(actor, name)
    found, after = gains_by(server, request.GET.get("after", ""))
    context = {"server": server, "gains": found, "after": after, "follows": "more" in request.GET}
    return render_page(request, "mcps/gains.html", context)
