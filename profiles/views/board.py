"""The Agent Profiles tab: the list with its row menu, above a form bound to the selected row."""

from django.contrib import messages
from django.core.paginator import Page
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from agentsettings.web.rendering import paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.forms.detail import DetailForm
from profiles.models import Profile
from profiles.selectors import get_profile, search_profiles
from profiles.services.built_ins import BUILT_INS
from profiles.services.editing import profile_customise, profile_duplicate, profile_update
from profiles.services.lifecycle import profile_blockers, profile_delete, profile_promote
from profiles.views.editor import edit
from profiles.views.trying import started

PER_PAGE = 10
NEW = "new"
COLUMNS = {
    "name": "Name",
    "tags": "Tags",
    "agent": "Default agent",
    "mode": "Execution mode",
    "version": "Version",
    "status": "Status",
}
TEMPLATE = "profiles/board.html"


@page(get=Right.READ, post=Right.MANAGE)
def board(request: HttpRequest, actor: Actor) -> HttpResponse:
    query, sort = request.GET.get("q", ""), request.GET.get("sort", "name")
    rows = paginate(request, search_profiles(actor.workspace, query, sort), PER_PAGE)
    selected = _selected(request, actor, rows)
    catalog = Catalog(actor.workspace)
    context = {
        "page": rows,
        "rows": [(row, catalog.is_retired(row.default_agent, row.fixed_model)) for row in rows],
        "columns": COLUMNS,
        "query": query,
        "sort": sort,
        "selection": selected and (selected.pk or NEW),
    }
    if selected is None or request.headers.get("HX-Target") == "profile-list":
        return render_page(request, TEMPLATE, context, partials=["profile-list", "profile-board"])

    editing = edit(request, actor, DetailForm, selected)
    if editing.has_started_rollout:
        return started(request, actor, selected)
    if editing.saved:
        return redirect(board_url(request, actor, editing.saved))
    partials = ["profile-board", "profile-detail"]
    context |= editing.context()
    return render_page(request, TEMPLATE, context, partials=partials, status=editing.status)


@page(post=Right.MANAGE)
def duplicate(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    copy = profile_duplicate(actor, get_profile(actor, pk=profile_id))
    messages.success(request, f"Created “{copy}”.")
    return redirect(board_url(request, actor, copy))


@page(post=Right.MANAGE)
def customise(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    own = profile_customise(actor, get_profile(actor, pk=profile_id))
    messages.success(
        request, f"“{own}” is now yours to edit. Deleting it brings the built-in back."
    )
    return redirect(actor.workspace.url("profile_editor", own.pk))


@page(post=Right.MANAGE)
def accept_auto(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    values = {"model_policy": ModelPolicy.AUTO.value, "unmapped_model": ""}
    profile = profile_update(actor, get_profile(actor, pk=profile_id), values)
    messages.success(request, f"“{profile}” now leaves its model to Auto.")
    return redirect(board_url(request, actor, profile))


@page(post=Right.MANAGE)
def promote(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = profile_promote(actor, get_profile(actor, pk=profile_id))
    messages.success(request, f"“{profile}” is now the workspace default.")
    return redirect(board_url(request, actor, profile))


@page(get=Right.MANAGE, post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    if request.method == "POST":
        profile_delete(actor, profile)
        messages.success(request, f"Deleted “{profile}”.")
        return redirect(board_url(request, actor, None))
    context = {"subject": profile, "blockers": profile_blockers(profile)}
    if profile.slug in BUILT_INS:  # Its row stays, so nothing else is deleted with it.
        comes_back = "The built-in profile of the same slug comes back in its place."
        if made := profile.personal_profiles.count():
            comes_back += (
                f" {made:,} personal {pluralize(made, 'profile,profiles')} will follow that one."
            )
        context |= {"subject": profile.name, "consequence": comes_back}
    return render_dialog(request, "components/confirm_delete.html", context)


def board_url(request: HttpRequest, actor: Actor, selected: Profile | None) -> str:
    """The board with the request's search, sort and page kept."""
    # The list changes the address without redrawing the form, so the browser's is the newest.
    shown = request.headers.get("HX-Current-URL", request.get_full_path())
    state = QueryDict(shown.partition("?")[2].partition("#")[0], mutable=True)
    state.pop("selected", None)
    if selected:
        state["selected"] = str(selected.pk)
    return f"{actor.workspace.url('profiles')}?{state.urlencode()}".rstrip("?")


def _selected(request: HttpRequest, actor: Actor, rows: Page) -> Profile | None:
    choice = request.GET.get("selected", "")
    if choice.isascii() and choice.isdigit():
        return get_profile(actor, pk=int(choice[:30]))
    # A POST with no selection creates a profile. It must never overwrite the first row.
    if actor.can_manage and (choice == NEW or request.method == "POST"):
        return Profile(workspace=actor.workspace)
    return next(iter(rows), None)
