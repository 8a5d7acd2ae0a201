"""What every admin shares: it only reads, and each change asks for confirmation and a reason."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods

from agentsettings.common.errors import NotFound, Refusal, explain
from agentsettings.web.forms import submitted
from agentsettings.web.templatetags.ui import pretty_json
from agentsettings.workspaces.pages import signed_in_user
from governor.support.lists import NewestFirst, admin_url, as_id, label, link
from governor.support.services import Intervention
from governor.support.staff import Power, closed_to

# The only comparisons allowed in a URL: those that Django's own filters use.
COMPARISONS = {"exact", "gte", "lt", "isnull"}
MOST_AT_ONCE = 100


class ReasonForm(forms.Form):
    reason = forms.RegexField(
        r"\w",
        max_length=500,
        error_messages=dict.fromkeys(["required", "invalid"], "Say why."),
        widget=forms.Textarea({"rows": 3}),
        help_text="The workspace's owners and admins will read it, beside your address.",
    )

    def __init__(self, data: Any, rows: Sequence[Any]) -> None:
        super().__init__(data)


@dataclass(frozen=True)
class Operation:
    """The one change that an admin offers, such as disabling a profile."""

    name: str
    title: str
    done: str
    consequence: str
    power: Power
    service: Callable[..., None]
    """Takes the `Intervention`, a row, and the form's fields other than the reason."""
    applies_to: Callable[[Any], bool] = lambda row: True
    """Whether a row's page offers it. The service still checks for itself."""
    form: type[ReasonForm] = ReasonForm
    in_bulk: bool = True

    def url(self, model: type[Model], ids: Sequence[int]) -> str:
        return f"{admin_url(model, self.name)}?{urlencode({'id': ids}, doseq=True)}"


class ReadOnlyAdmin(admin.ModelAdmin):
    """Shows only the `fields` that it names, so a new column stays hidden. Saves nothing itself."""

    operation: Operation | None = None
    is_searched_from_home = False
    workspace_path: str | None = "workspace"
    """From a row to its workspace, whose sign-in requirement binds staff too."""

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
        if self.workspace_path:
            closed = closed_to(signed_in_user(request))
            rows = rows.exclude(**{f"{self.workspace_path}__in": closed})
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
            view = self.admin_site.admin_view(_confirm)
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


@require_http_methods(["GET", "HEAD", "POST"])
def _confirm(request: HttpRequest, admin: ReadOnlyAdmin, operation: Operation) -> HttpResponse:
    """Asks for a reason, then changes each row apart. Refused ones stay listed, with the cause."""
    staff = signed_in_user(request)
    if not operation.power.is_held_by(staff):
        raise PermissionDenied
    rows = _chosen(request, admin, MOST_AT_ONCE if operation.in_bulk else 1)
    back = admin_url(admin.model, "changelist")
    if len(rows) == 1:
        back = admin_url(admin.model, "change", rows[0].pk)

    form = operation.form(submitted(request), rows)
    refusals = {}
    if form.is_valid():
        values = dict(form.cleaned_data)
        by = Intervention(staff, values.pop("reason"))
        for row in rows:
            try:
                operation.service(by, row, **values)
            except Refusal as refusal:
                refusals[row] = explain(refusal)
            except ValidationError as error:
                refusals[row] = " ".join(error.messages)
            else:
                messages.success(request, f"{operation.done} {label(row)}.")
        if not refusals:
            return redirect(back)
        rows = list(refusals)

    context = admin.admin_site.each_context(request) | {
        "title": operation.title,
        "opts": admin.opts,
        "operation": operation,
        "rows": [(link(row, label(row)), refusals.get(row)) for row in rows],
        "action": operation.url(admin.model, [row.pk for row in rows]),
        "form": form,
        "back": back,
    }
    status = 409 if refusals else 422 if form.errors else 200
    return TemplateResponse(request, "support/confirm.html", context, status=status)


def _chosen(request: HttpRequest, admin: ReadOnlyAdmin, most: int) -> list[Model]:
    ids = {as_id(typed) for typed in request.GET.getlist("id")}
    if len(ids) > most:
        raise ValidationError(f"Choose no more than {most} at a time.")
    # Newest first, so that a run is cancelled before cancelling its parent ends it.
    rows = list(admin.get_queryset(request).filter(pk__in=ids - {None}).order_by("-pk"))
    if not rows or len(rows) != len(ids):
        raise NotFound(f"There is no such {admin.opts.verbose_name}.")
    return rows
