from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from agentsettings.web.downloads import streamed_download
from agentsettings.web.rendering import form_status, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.audit_log.export import csv_chunks
from agentsettings.workspaces.audit_log.forms import FilterForm
from agentsettings.workspaces.audit_log.search import Filters, Search
from agentsettings.workspaces.pages import page

PAGE_SIZE = 50


@page(get=Right.MANAGE)
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _log_page(request, actor, FilterForm(request.GET))


def _log_page(request: HttpRequest, actor: Actor, form: FilterForm) -> HttpResponse:
    context: dict[str, Any] = {"form": form, "is_filtered": True}
    if form.is_valid():
        found = Search(actor, form.filters()).page(
            PAGE_SIZE, before=form.cleaned_data["before"], after=form.cleaned_data["after"]
        )
        profiles = actor.workspace.profiles.filter(pk__in={each.profile_id for each in found.items})
        profile_names = dict(profiles.order_by().values_list("pk", "name"))
        for event in found.items:
            event.profile_name = profile_names.get(event.profile_id or 0, "")
        context |= {
            "found": found,
            "is_filtered": form.filters() != Filters(),
            "stopped_short": found.older and len(found.items) < PAGE_SIZE,
        }
    form.list_profiles(actor.workspace)
    return render_page(request, "workspaces/audit.html", context, status=form_status(form))


@page(get=Right.MANAGE)
def audit_export(request: HttpRequest, actor: Actor) -> HttpResponse | StreamingHttpResponse:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return _log_page(request, actor, form)
    return streamed_download(
        request,
        csv_chunks(Search(actor, form.filters())),
        filename=f"{actor.workspace.slug}-audit.csv",
        content_type="text/csv; charset=utf-8",
    )
