"""The Get started page, and the download of the command that it installs."""

from datetime import timedelta

from django.core import signing
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from agentsettings.common.errors import NotFound
from agentsettings.web import wheel
from agentsettings.web.rendering import absolute_url, render_page, server_url, streamed_download
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page

TICKET_LIFETIME = timedelta(days=7)


@page(get=Right.READ)
def get_started(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "install": f"pipx install {absolute_url(request, _package_path())}",
        "login": f"agentsettings login {server_url(request)}",
    }
    return render_page(request, "workspaces/get_started.html", context)


@require_safe
def package(request: HttpRequest, ticket: str, filename: str) -> StreamingHttpResponse:
    out_of_date = NotFound("This link is out of date. The Get started page has a new one.")
    try:
        _ticket_signer().unsign(ticket, max_age=TICKET_LIFETIME)
    except signing.BadSignature:
        raise out_of_date from None
    if filename != wheel.filename():
        raise out_of_date
    return streamed_download(
        request, wheel.chunks(), filename=filename, content_type="application/zip"
    )


def _package_path() -> str:
    """Installers cannot sign in, so the path itself shows that a member was given it."""
    return reverse("package", args=[_ticket_signer().sign("v1"), wheel.filename()])


def _ticket_signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt="package", sep=".")
