"""What the support site's lists share: links to rows, filters, and paging at any size."""

import re
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from agentsettings.workspaces.models import Workspace

CURSOR = "before"


def as_id(typed: str) -> int | None:
    """None unless it is a number that an id column can hold."""
    return int(typed) if re.fullmatch(r"[0-9]{1,18}", typed) else None


def admin_url(model: type[Model], view: str, *args: Any) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def label(row: Model) -> str:
    """Names are not unique, but a workspace's slug is."""
    if isinstance(row, Workspace):
        return f"{row} ({row.slug})"
    place = getattr(row, "workspace", None)
    return f"{row} in {place.slug}" if place else str(row)


def link(row: Model, text: object = None) -> str:
    return link_to(type(row), row.pk, text or row)


def link_to(model: type[Model], pk: int, text: object) -> str:
    return format_html('<a href="{}">{}</a>', admin_url(model, "change", pk), text)


def link_to_list(model: type[Model], text: str, **filters: object) -> str:
    url = f"{admin_url(model, 'changelist')}?{urlencode(filters)}"  # type: ignore[arg-type]
    return format_html('<a href="{}">{}</a>', url, text)


def in_a_row(*links: str) -> str:
    return format_html_join(" · ", "{}", ([each] for each in links))


class BelongsTo(admin.SimpleListFilter):
    """Filters by a related row, whose page links here. It lists no others, as there are many."""

    related: type[Model]
    column: str

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        if not (typed := self.value()):
            return []
        pk = _require_id(typed)
        visible = model_admin.admin_site.get_model_admin(self.related).get_queryset(request)
        return [(typed, str(visible.filter(pk=pk).first() or pk))]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(**{self.column: self.value()})


def belongs_to(related: type[Model], name: str) -> type[BelongsTo]:
    attributes = {"related": related, "column": f"{name}_id", "parameter_name": name, "title": name}
    return type(f"BelongsTo{related.__name__}", (BelongsTo,), attributes)


class NewestFirst(ChangeList):
    """Pages by id and counts nothing, so that the millionth row costs what the first does."""

    older: str | None
    """The address of the next page, if there may be one."""

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        filters = super().get_filters_params(params)
        filters.pop(CURSOR, None)
        return filters

    def get_ordering(self, request: HttpRequest, queryset: QuerySet) -> list[Any]:
        return ["-pk"]

    def get_results(self, request: HttpRequest) -> None:
        # Out of the parameters, so that a new search or filter starts again from the newest.
        self.filter_params.pop(CURSOR, None)
        cursor = self.params.pop(CURSOR, None)
        start = {"pk__lt": _require_id(cursor)} if cursor else {}
        last = self.horizon(request, start)
        end = {"pk__gte": last} if last else {}

        rows = list(self.queryset.filter(**start, **end)[: self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.stopped_short = bool(last) and len(rows) <= self.list_per_page
        if len(rows) > self.list_per_page:
            last = self.result_list[-1].pk
        self.older = self.get_query_string({CURSOR: last}) if last else None
        self.newest = self.get_query_string() if cursor else None
        self.result_count = self.full_result_count = len(self.result_list)
        self.show_admin_actions = bool(rows)
        self.show_full_result_count = self.can_show_all = self.multi_page = False

    def horizon(self, request: HttpRequest, start: dict[str, int]) -> int | None:
        """The lowest id that this page searches, or None to search them all."""
        return None


def _require_id(typed: str) -> int:
    if (pk := as_id(typed)) is None:
        raise IncorrectLookupParameters
    return pk
