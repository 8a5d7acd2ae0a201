"""The ways into a workspace: set-up, an invitation, an open domain, or a new one."""

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status
from agentsettings.workspaces.access import Actor, find_actor, workspaces_of
from agentsettings.workspaces.forms import NewWorkspaceForm, SetupForm, SignUpForm
from agentsettings.workspaces.models import SignIn, User
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services.accounts import deployment_set_up, require_setup_secret
from agentsettings.workspaces.services.domains import offer_accept, offers_to
from agentsettings.workspaces.services.invitations import (
    invitation_accept,
    invitation_sign_up,
    open_invitation,
)
from agentsettings.workspaces.services.workspaces import workspace_create

get_or_post = require_http_methods(["GET", "HEAD", "POST"])


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        if User.objects.exists():
            return redirect("account_login")
        return render(request, "workspaces/awaiting_setup.html")
    workspace = workspaces_of(request.user).first()
    return redirect(workspace.url("overview") if workspace else "workspace_join")


@get_or_post
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    require_setup_secret(secret)
    form = SetupForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            return enter(request, deployment_set_up(secret=secret, **form.cleaned_data))
    return render(request, "workspaces/setup.html", {"form": form}, status=form_status(form))


@get_or_post
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = open_invitation(secret)
    if request.method == "POST" and request.user.is_authenticated:
        return enter(request, invitation_accept(secret, request.user))
    takes_passwords = invitation.workspace.sign_in != SignIn.SSO
    data = submitted(request) if takes_passwords else None
    form = SignUpForm(data, initial={"email": invitation.email})
    form.fields["email"].disabled = bool(invitation.email)
    if form.is_valid():
        with errors_beside_fields(form):
            return enter(request, invitation_sign_up(secret, **form.cleaned_data))
    context: dict[str, object] = {"form": form, "invitation": invitation, "secret": secret}
    if request.user.is_authenticated:
        context["member"] = find_actor(request.user, invitation.workspace.slug)
    return render(request, "workspaces/join.html", context, status=form_status(form))


@login_required
@get_or_post
def workspace_new(request: HttpRequest) -> HttpResponse:
    form = NewWorkspaceForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            return enter(request, workspace_create(signed_in_user(request), **form.cleaned_data))
    return render(request, "workspaces/new.html", {"form": form}, status=form_status(form))


@login_required
@get_or_post
def workspace_join(request: HttpRequest) -> HttpResponse:
    """Joining is never automatic: anyone can create a workspace and ask people into it."""
    user = signed_in_user(request)
    if request.method == "POST":
        return enter(request, offer_accept(user, request.POST.get("workspace", "")))
    context = {"offers": offers_to(user), "has_workspace": workspaces_of(user).exists()}
    return render(request, "workspaces/offers.html", context)


def sign_in(request: HttpRequest, user: User) -> None:
    """For a new account, or one that the provider vouches for. allauth signs in all the others."""
    assert not user.has_second_factor
    auth.login(request, user, backend=settings.AUTHENTICATION_BACKENDS[0])


def enter(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.user != actor.user:
        sign_in(request, actor.user)
    messages.success(request, f"Welcome to {actor.workspace}.")
    return redirect(actor.workspace.url("overview" if actor.is_admin else "get_started"))
