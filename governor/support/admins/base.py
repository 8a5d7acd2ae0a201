from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.html import format_html

from agentsettings.web.templatetags.ui import pretty_json
from agentsettings.workspaces.pages import signed_in_user
from governor.support.lists import NewestFirst
from governor.support.operations import MOST_AT_ONCE, Operation, confirm

# Those that Django's own filters link to.
COMPARISONS = {"exact", "gte", "lt", "isnull"}


class ReadOnlyAdmin(admin.ModelAdmin):
    """Shows only the `fields` that it names, so a new column stays hidden. Saves nothing itself."""

    operation: Operation | None = None
    is_searched_from_home = False

    change_form_template = "support/row.html"
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        rows = super().get_queryset(request)
        related = self.list_select_related
        return rows.select_related(*related) if isinstance(related, list) else rows

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django allows any column, so `?password__startswith=` would spell out a hash."""
        offered = {getattr(each, "parameter_name", each) for each in self.list_filter}
        column, _, comparison = lookup.partition("__")
        return lookup in offered or (column in self.list_filter and comparison in COMPARISONS)

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        kept = {f"{prefix}_changelist", f"{prefix}_change"}
        urls = [url for url in super().get_urls() if url.name in kept]
        if operation := self.operation:
            view = self.admin_site.admin_view(confirm)
            given = {"admin": self, "operation": operation}
            urls.append(path(f"{operation.name}/", view, given, name=f"{prefix}_{operation.name}"))
        return urls

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        operation = self._operation_for(request)
        if operation is None or not operation.in_bulk:
            return {}

        def ask(admin: ReadOnlyAdmin, request: HttpRequest, chosen: QuerySet) -> HttpResponse:
            ids = list(chosen.values_list("pk", flat=True)[: MOST_AT_ONCE + 1])
            return redirect(operation.url(self.model, ids))

        return {operation.name: (ask, operation.name, operation.title)}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title[0].upper() + title[1:]})

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        row, operation = context["original"], self._operation_for(request)
        if operation and operation.applies_to(row):
            context |= {"operation": operation, "confirm_url": operation.url(self.model, [row.pk])}
        return super().render_change_form(request, context, *args, **kwargs)

    def _operation_for(self, request: HttpRequest) -> Operation | None:
        is_allowed = self.operation and self.operation.power.is_held_by(signed_in_user(request))
        return self.operation if is_allowed else None


class HistoryAdmin(ReadOnlyAdmin):
    """For tables that only grow."""

    change_list_template = "support/history.html"
    sortable_by = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return NewestFirst


def as_json(value: Any) -> str:
    return format_html("<pre>{}</pre>", pretty_json(value))
