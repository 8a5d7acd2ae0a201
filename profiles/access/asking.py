"""Asking before any change made in the browser widens access.

Every page's actor carries a `Guard`, and every change goes through `writing`, which enters it. So
every view and service asks, without any code of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from agentsettings.web.middleware import Middleware
from agentsettings.web.rendering import is_htmx
from agentsettings.workspaces.access import Actor
from profiles.access.changes import Widening, noticing

FIELD, HEADER = "accepted_gains", "Accepted-Gains"


class WidensAccess(Exception):
    """Not a `Refusal`, so that views which catch those let this reach the middleware."""

    def __init__(self, widening: Widening, accepted: list[str]) -> None:
        super().__init__(f"This widens access: {', '.join(widening.gains)}.")
        self.widening = widening
        self.answer = " ".join([*accepted, widening.digest])
        """What the request must send to go ahead: this change's digest, and earlier answers."""


class Guard:
    """Undoes a change that widens access, unless the request says yes to exactly that."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.is_watching = False

    @contextmanager
    def __call__(self, actor: Actor) -> Iterator[None]:
        if self.is_watching:  # Part of a larger change, which is judged whole.
            yield
            return
        self.is_watching = True
        try:
            with noticing(actor) as widening:
                yield
        finally:
            self.is_watching = False
        if widening and widening.digest not in (accepted := self._accepted()):
            raise WidensAccess(widening, accepted)

    def _accepted(self) -> list[str]:
        answers = [self.request.headers.get(HEADER, ""), *self.request.POST.getlist(FIELD)]
        return list(dict.fromkeys(" ".join(answers).split()))


class AskFirstMiddleware(Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request.guard = Guard(request)  # type: ignore[attr-defined]
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, WidensAccess):
            return None
        if is_htmx(request):  # widening.js shows it, and sends the request again.
            response = render(request, "profiles/widening.html#dialog", {"question": error})
            response.status_code, response["Widens-Access"] = 409, "true"
            return response
        context = {"question": error, "sent": _to_send_again(request), "back": _came_from(request)}
        return render(request, "profiles/widening.html", context, status=409)


def _to_send_again(request: HttpRequest) -> list[tuple[str, str]]:
    """A secret is never written into a page, so its form will ask for it again."""
    if getattr(request, "sensitive_post_parameters", None):
        return []
    renewed = {"csrfmiddlewaretoken", "submission", FIELD}
    sent = ((name, values) for name, values in request.POST.lists() if name not in renewed)
    return [(name, value) for name, values in sent for value in values]


def _came_from(request: HttpRequest) -> str:
    page = request.headers.get("Referer", "")
    return page if url_has_allowed_host_and_scheme(page, request.get_host()) else "/"
