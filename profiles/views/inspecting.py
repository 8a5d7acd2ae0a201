"""The advanced editor's Access and Versions views. Nothing here changes the profile."""

from collections import Counter
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse

from agentsettings.web.rendering import form_status, paginate, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services.workspaces import project_named
from capabilities.inventory import inventory_of
from profiles.access.effective import STATES, access_rows
from profiles.access.resolution import resolve_access
from profiles.forms.base import settings_in
from profiles.forms.detail import EVERYDAY
from profiles.models import ProfileVersion
from profiles.models.fields import Section
from profiles.policy.access import FIXED_PER_TASK
from profiles.policy.rules import Mode
from profiles.policy.starter import STARTER_RULES
from profiles.prompt.definitions import tool_set
from profiles.selectors import get_profile, get_version
from profiles.services.warnings import warnings_for
from profiles.settings_diff import settings_diff

VERSIONS_PER_PAGE = 20
# These lead a snapshot or a diff. Other settings follow in the order of the editor's sections.
READ_FIRST = [
    *EVERYDAY, "avatar_kind", "avatar_value", "reasoning_effort", "max_turns", "instructions",
    "native_tools", "pr_template", "allow_memory_create", *settings_in(Section.AUTONOMY),
    *settings_in(Section.MODEL_SELECTION), "theme", *settings_in(Section.SKILLS),
    *settings_in(Section.LIMITS),
]  # fmt: skip


class CompareForm(forms.Form):
    def __init__(self, data: Any, *, latest: int) -> None:
        super().__init__(data, initial={"old": max(latest - 1, 1), "new": latest})
        for name, label in (("old", "From version"), ("new", "To version")):
            self.fields[name] = forms.IntegerField(label=label, min_value=1, max_value=latest)


@page(get=Right.READ)
def access_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    query, state, project = (request.GET.get(name, "") for name in ("q", "verdict", "project"))
    access = resolve_access(
        actor.workspace, profile, project_named(actor, project) if project else None
    )
    inventory = inventory_of(actor.workspace)
    rows = [row for row in access_rows(access, inventory) if row.matches(query)]
    counts = Counter(row.state for row in rows)
    if state in STATES:
        rows = [row for row in rows if row.state == state]
    rules = {rule.name for rule in access.rules if rule.mode is Mode.ENFORCE}
    context = {
        "view": "profile_access",
        "profile": profile,
        "access": access,
        "rules": rules,
        "added_rules": sorted(rules - {rule.name for rule in STARTER_RULES}),
        "fixed_per_task": FIXED_PER_TASK,
        "reads_per_minute": settings.READS_PER_MINUTE,
        "tool_tokens": tool_set(access, inventory).tokens,
        "warnings": warnings_for(profile),
        "projects": actor.workspace.projects.all(),
        "states": [(each, counts[each]) for each in STATES],
        "page": paginate(request, rows, per_page=50),
    }
    return render_page(request, "profiles/access.html", context)


@page(get=Right.READ)
def version_list(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    form = CompareForm(request.GET if "old" in request.GET else None, latest=profile.version)
    context = {
        "profile": profile,
        "view": "profile_versions",
        "page": paginate(request, profile.versions.defer("snapshot"), VERSIONS_PER_PAGE),
        "form": form,
    }
    if form.is_valid():
        old, new = (get_version(profile, form.cleaned_data[end]) for end in ("old", "new"))
        changes = settings_diff(_in_order(old), _in_order(new))
        context |= {"old": old, "new": new, "changes": changes}
    return render_page(request, "profiles/versions.html", context, status=form_status(form))


@page(get=Right.READ)
def snapshot(request: HttpRequest, actor: Actor, profile_id: int, number: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    context = {
        "profile": profile,
        "view": "profile_versions",
        "number": number,
        "snapshot": _in_order(get_version(profile, number)),
    }
    template = "profiles/snapshot.html"
    is_row = request.headers.get("HX-Target") == f"snapshot-{number}"
    return render_page(request, f"{template}#json" if is_row else template, context)


def _in_order(version: ProfileVersion) -> dict[str, Any]:
    """The snapshot in reading order, since PostgreSQL does not keep the order of keys."""
    order = [*READ_FIRST, *(name for section in Section for name in settings_in(section))]
    known = {name: version.snapshot[name] for name in order if name in version.snapshot}
    return {**known, **version.snapshot}
