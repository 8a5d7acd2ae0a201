"""The advanced editor's Access view: every tool, its verdict and why."""

from collections import Counter

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.projects import project_named
from capabilities.catalogue import tools_of
from profiles.effective import STATES, access_rows
from profiles.policy.access import FIXED_PER_TASK
from profiles.resolution import resolve_access
from profiles.save_warnings import warnings_for
from profiles.selectors import get_profile


@page(get=Right.READ)
def access_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    query, state, project = (request.GET.get(name, "") for name in ("q", "verdict", "project"))
    access = resolve_access(
        actor.workspace, profile, project_named(actor, project) if project else None
    )
    rows = [row for row in access_rows(access, tools_of(actor.workspace)) if row.matches(query)]
    counts = Counter(row.state for row in rows)
    if state in STATES:
        rows = [row for row in rows if row.state == state]
    context = {
        "view": "profile_access",
        "profile": profile,
        "access": access,
        "fixed_per_task": FIXED_PER_TASK,
        "reads_per_minute": settings.READS_PER_MINUTE,
        "warnings": warnings_for(profile),
        "projects": actor.workspace.projects.all(),
        "states": [(each, counts[each]) for each in STATES],
        "page": paginate(request, rows, per_page=50),
    }
    return render_page(request, "profiles/access.html", context)
