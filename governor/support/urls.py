"""The support site at /admin/: its sign-in, its search page and its admins."""

from typing import Any

from allauth.account.decorators import secure_admin_login
from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, path

from agentsettings.workspaces.models import ApiToken, AuditEvent, User, Workspace
from agentsettings.workspaces.pages import signed_in_user
from governor.runs.models import Machine, Run, RunnerToken
from governor.support.admins.accounts import (
    ApiTokenAdmin,
    MachineAdmin,
    RunnerTokenAdmin,
    UserAdmin,
    WorkspaceAdmin,
)
from governor.support.admins.audit import AuditEventAdmin
from governor.support.admins.profiles_and_runs import (
    ProfileAdmin,
    ProfileVersionAdmin,
    RuleAdmin,
    RunAdmin,
)
from governor.support.admins.workflows import WorkflowRunAdmin
from governor.support.lists import label, link
from governor.support.staff import closed_to
from governor.triggers.models import WorkflowRun
from profiles.models import Profile, ProfileVersion, StoredRule

# Passwords are changed on the app's own page. The other two would open any model by name.
UNSERVED = {"password_change", "password_change_done", "autocomplete", "view_on_site"}
FOUND_PER_KIND = 10


class SupportSite(AdminSite):
    """Not Django's shared site, on which any installed app may register its own pages."""

    site_header = site_title = "Agent Settings support"
    index_title = "Find a workspace, user, profile or run"
    index_template = "support/index.html"

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [url for url in super().get_urls() if getattr(url, "name", None) not in UNSERVED]

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Never takes a password: the app's own sign-in does, and is throttled."""
        response: HttpResponse = secure_admin_login(lambda _: redirect("admin:index"))(request)
        return response

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        query = request.GET.get("q", "").strip()
        found = self._search(request, query) if query else []
        hidden = closed_to(signed_in_user(request)).count()
        return super().index(request, {"query": query, "found": found, "hidden": hidden})

    def _search(self, request: HttpRequest, query: str) -> list[dict[str, Any]]:
        found = []
        for admin in self._registry.values():
            is_searched = getattr(admin, "is_searched_from_home", False)
            if not (is_searched and admin.has_view_permission(request)):
                continue
            matches, _ = admin.get_search_results(request, admin.get_queryset(request), query)
            if rows := list(matches[: FOUND_PER_KIND + 1]):
                links = [link(row, label(row)) for row in rows[:FOUND_PER_KIND]]
                found.append({"opts": admin.opts, "links": links, "more": rows[FOUND_PER_KIND:]})
        return found


site = SupportSite()
site.disable_action("delete_selected")
site.register(Workspace, WorkspaceAdmin)
site.register(User, UserAdmin)
site.register(Profile, ProfileAdmin)
site.register(ProfileVersion, ProfileVersionAdmin)
site.register(StoredRule, RuleAdmin)
site.register(Run, RunAdmin)
site.register(WorkflowRun, WorkflowRunAdmin)
site.register(ApiToken, ApiTokenAdmin)
site.register(Machine, MachineAdmin)
site.register(RunnerToken, RunnerTokenAdmin)
site.register(AuditEvent, AuditEventAdmin)

urlpatterns = [path("", site.urls)]
