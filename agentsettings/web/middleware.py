"""Small middleware, in the order that a request meets it."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, ValidationError
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, RawPostDataException
from django.middleware.common import CommonMiddleware
from django.shortcuts import resolve_url
from django.utils.cache import patch_vary_headers
from django_htmx.http import HttpResponseLocation
from whitenoise.middleware import WhiteNoiseMiddleware

from agentsettings.common.errors import Refusal, explain
from agentsettings.web.limits import too_large
from agentsettings.web.refusals import refuse
from agentsettings.web.rendering import is_htmx


class Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response


class StaticFilesMiddleware(WhiteNoiseMiddleware):
    """WhiteNoise, streaming asynchronously when the server does."""

    def serve(self, static_file: object, request: HttpRequest) -> HttpResponseBase:
        async def stream(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
            for chunk in chunks:
                yield chunk

        response = super().serve(static_file, request)
        if isinstance(request, ASGIRequest):
            response.streaming_content = stream(response.streaming_content)
        return response  # type: ignore[no-any-return]


class KnownHostMiddleware(CommonMiddleware):
    """Django's host check, except for `/healthz`: a load balancer asks each node by address."""

    def process_request(self, request: HttpRequest) -> Any:
        return None if request.path == "/healthz" else super().process_request(request)


class RefusalMiddleware(Middleware):
    """Turns away requests that no view should see, and words the refusals that views raise."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refuse(request, 422, "The address contains a NUL character.")
        return self._refuse_oversized(request) or self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refusal):
            return refuse(request, error.status, explain(error))
        if isinstance(error, ValidationError):
            return refuse(request, 422, explain(error))
        if isinstance(error, RawPostDataException):
            return refuse(request, 422, "Send this as the body itself, not as a multipart form.")
        return None

    @staticmethod
    def _refuse_oversized(request: HttpRequest) -> HttpResponse | None:
        """An upload's fields have a smaller limit than its files. Reading makes Django apply it."""
        try:
            _ = request.POST if request.content_type == "multipart/form-data" else request.body
        except RequestDataTooBig:
            return refuse(request, 413, str(too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)))
        return None


class HtmxResponseMiddleware(Middleware):
    """Lets views redirect as usual: htmx then swaps in the new page without a reload.

    A form is never sent on to the sign-in page, which would drop what was typed.
    """

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        if is_htmx(request) and response.status_code == 302:
            if request.user.is_authenticated:
                response = HttpResponseLocation(
                    response["Location"], target="#page", select="#page", swap="outerHTML"
                )
            else:
                response = refuse(request, 401, "You are signed out. Sign in again in a new tab.")
        elif _leads_to_sign_in(response) and "submission" in request.POST:
            advice = "Sign in again in a new tab, then go back here: what you typed is still there."
            response = refuse(request, 401, f"You are signed out. {advice}")
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        return response


def _leads_to_sign_in(response: HttpResponseBase) -> bool:
    location = response.get("Location") or ""
    return location.startswith(f"{resolve_url(settings.LOGIN_URL)}?next=")
