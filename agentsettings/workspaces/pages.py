"""What every page inside a workspace shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from agentsettings.web.middleware import Middleware
from agentsettings.web.rendering import is_htmx
from agentsettings.workspaces.access import (
    Actor,
    Barred,
    Right,
    actor_in,
    lock_workspace,
    workspaces_of,
)
from agentsettings.workspaces.models import User

View = Callable[..., HttpResponseBase]


def page(
    *, get: Right | None = None, post: Right | None = None, edits: bool = False
) -> Callable[[View], View]:
    """Declares the right each method needs, and hands the view its actor.

    A method with no right is not served. A view that `edits` runs inside `taking_turn`.
    """
    declared = {"GET": get, "HEAD": get, "POST": post}
    rights = {method: right for method, right in declared.items() if right}

    def decorate(view: View) -> View:
        @wraps(view)
        @login_required
        @require_http_methods(list(rights))
        def guarded(request: HttpRequest, workspace: str, **kwargs: Any) -> HttpResponseBase:
            actor = actor_in(signed_in_user(request), workspace)
            # `AskFirstMiddleware` gives each request its guard.
            actor = replace(actor, guard=request.guard)  # type: ignore[attr-defined]
            actor.require(rights[str(request.method)])
            request.actor = actor  # type: ignore[attr-defined]
            with taking_turn(request, actor) if edits else nullcontext():
                return view(request, actor, **kwargs)

        return guarded

    return decorate


@contextmanager
def taking_turn(request: HttpRequest, actor: Actor) -> Iterator[None]:
    """On a POST, nobody else writes between this block's reading and its saving.

    The workspace's other writers wait meanwhile, so contact no other server inside it.
    """
    if request.method != "POST":
        yield
        return
    with transaction.atomic():
        lock_workspace(actor.workspace.pk)
        actor.workspace.refresh_from_db()
        request.has_turn = True  # type: ignore[attr-defined]
        yield


class BarredMiddleware(Middleware):
    """Answers a barred person's browser with the page that puts it right."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Barred) or is_htmx(request) or not request.user.is_authenticated:
            return None
        others = workspaces_of(request.user).exclude(pk=error.workspace.pk)
        context = {"workspace": error.workspace, "lack": error.lack, "others": others}
        return render(request, "account/barred.html", context, status=error.status)


def signed_in_user(request: HttpRequest) -> User:
    return cast(User, request.user)


def navigation(request: HttpRequest) -> dict[str, Any]:
    """Template context for the sidebar."""
    actor = getattr(request, "actor", None)
    return {"actor": actor, "my_workspaces": workspaces_of(actor.user)} if actor else {}


def single_sign_on(request: HttpRequest) -> dict[str, str]:
    """Template context: what the provider is called, if there is one."""
    return {"sso": settings.OIDC_NAME if settings.OIDC_ISSUER else ""}
