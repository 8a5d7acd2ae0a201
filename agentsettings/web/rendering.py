"""One URL and one template serve both a page and the parts of it that htmx asks for."""

from collections.abc import Collection, Sequence
from typing import Any

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import reselect, reswap, retarget

from agentsettings.web.edits import has_conflict


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def render_page(
    request: HttpRequest,
    template: str,
    context: dict[str, Any],
    *,
    partials: Collection[str] = (),
    status: int = 200,
) -> HttpResponse:
    """The whole page, or only the partial named after the element that htmx is replacing."""
    if (target := request.headers.get("HX-Target")) in partials:
        template = f"{template}#{target}"
    return render(request, template, context, status=status)


def render_dialog(
    request: HttpRequest, template: str, context: dict[str, Any], *, status: int = 200
) -> HttpResponse:
    """A modal over the current page; opened by its own URL, it is a small page."""
    frame = "layouts/modal.html" if is_htmx(request) else "layouts/modal_page.html"
    response = render(request, template, {**context, "frame": frame}, status=status)
    return reswap(retarget(reselect(response, "dialog"), "#dialog"), "innerHTML")


def form_status(form: BaseForm) -> int:
    if has_conflict(form):
        return 409
    return 422 if form.errors else 200


def paginate(request: HttpRequest, rows: QuerySet | Sequence[Any], per_page: int = 25) -> Page:
    return Paginator(rows, per_page).get_page(request.GET.get("page"))


def absolute_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def server_url(request: HttpRequest) -> str:
    return absolute_url(request, "/").removesuffix("/")
