"""What a view answers with: a page or one of its parts, a numbered list, or a download."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django_htmx.http import reselect, reswap, retarget

from agentsettings.web.edits import has_conflict

COUNTED_AHEAD = 500  # Rows of a history, past the start of the page that is shown.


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


def paginate_history(request: HttpRequest, rows: QuerySet, per_page: int = 25) -> Page:
    """For a list that only ever gets longer."""
    asked = request.GET.get("page", "")
    number = max(int(asked[:9]), 1) if asked.isdecimal() else 1
    most = (number - 1) * per_page + COUNTED_AHEAD
    return _HistoryPaginator(rows, per_page, most).get_page(number)


def file_download(content: bytes, *, filename: str) -> HttpResponse:
    """For what a person uploaded. No browser renders it, whatever it holds."""
    headers = {
        "Content-Disposition": content_disposition_header(True, filename),
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(content, content_type="application/octet-stream", headers=headers)


def zip_download(files: Mapping[str, bytes], *, filename: str) -> HttpResponse:
    content = BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for path in sorted(files):
            archive.writestr(path, files[path])
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(content.getvalue(), content_type="application/zip", headers=headers)


def streamed_download(
    request: HttpRequest, chunks: Iterator[bytes], *, filename: str, content_type: str
) -> StreamingHttpResponse:
    """Sends a file while it is still being made."""
    # Under ASGI, Django would read a plain iterator to its end before sending any of it.
    content = _in_the_requests_thread(chunks) if isinstance(request, ASGIRequest) else chunks
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)


def absolute_url(request: HttpRequest, path: str) -> str:
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)


def server_url(request: HttpRequest) -> str:
    return absolute_url(request, "/").removesuffix("/")


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


class _HistoryPaginator(Paginator):
    """Counts no further than `most`, since a full count reads every row."""

    def __init__(self, rows: QuerySet, per_page: int, most: int) -> None:
        super().__init__(rows, per_page)
        counted = rows.order_by()[: most + 1].count()
        self.count, self.has_more = min(counted, most), counted > most


async def _in_the_requests_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    next_chunk = sync_to_async(lambda: next(chunks, None))
    while (chunk := await next_chunk()) is not None:
        yield chunk
