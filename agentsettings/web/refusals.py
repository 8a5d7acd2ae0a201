"""Saying no in the form the caller reads: JSON, a toast over the current page, or a page."""

import sys
from http import HTTPStatus
from io import BytesIO

from django.core.exceptions import DisallowedHost, TooManyFieldsSent, TooManyFilesSent
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django_htmx.http import push_url, reselect, reswap, retarget
from starlette.responses import Response
from starlette.types import Scope

from agentsettings.common.errors import Refusal, outage_behind
from agentsettings.web.rendering import is_htmx


def refuse(request: HttpRequest, status: int, reason: str) -> HttpResponse:
    if request.path.startswith(("/api/", "/scim/")):
        return JsonResponse({"detail": reason}, status=status)
    # Rendered without the request, so that it works when the session or database does not.
    if is_htmx(request):
        toast = render_to_string("components/toast.html", {"text": reason, "level": "error"})
        response = push_url(HttpResponse(toast, status=status), False)
        return reswap(retarget(reselect(response, ".toast"), "#toasts"), "beforeend")
    context = {"status": status, "title": HTTPStatus(status).phrase, "reason": reason}
    return HttpResponse(render_to_string("refusal.html", context), status=status)


def refuse_unread(scope: Scope, refusal: Refusal) -> Response:
    """For a request that has not reached Django."""
    reply = refuse(ASGIRequest(scope, BytesIO()), refusal.status, str(refusal))
    return Response(reply.content, reply.status_code, reply.headers)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if outage := outage_behind(exception):  # Django blames a session it cannot save on the client.
        return refuse(request, outage.status, str(outage))
    if isinstance(exception, DisallowedHost):
        return refuse(request, 400, "Unknown host name. Set AGENTSETTINGS_PUBLIC_URL to serve it.")
    if isinstance(exception, TooManyFilesSent | TooManyFieldsSent):
        return refuse(request, 413, "The request has too many files or fields.")
    return refuse(request, 400, "The request could not be read.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 403, "You do not have permission to do that.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 404, "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if outage := outage_behind(sys.exception()):
        return refuse(request, outage.status, str(outage))
    return refuse(request, 500, "Something went wrong on the server. Its log has the details.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Sign in again in a new tab, then try again here."
    return refuse(request, 403, f"This page's security token is out of date. {advice}")
