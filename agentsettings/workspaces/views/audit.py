from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page


@page(get=Right.MANAGE)
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    events = paginate(request, actor.workspace.audit_events.all(), per_page=50)
    return render_page(request, "workspaces/audit.html", {"page": events})
