"""People's accounts: creating them, verifying their addresses, and their passwords."""

from datetime import timedelta

from allauth.account.utils import user_pk_to_url_str
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.common.text import one_line
from agentsettings.common.validation import validate
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.above import Change
from agentsettings.workspaces.access import (
    Actor,
    Right,
    actors_of,
    find_actor,
    lock_deployment,
    lock_workspace,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import LoginRequest, RefreshToken, Role, User, Workspace
from agentsettings.workspaces.services.holdings import end_all, exposed
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.teams import teams_follow_groups
from agentsettings.workspaces.services.workspaces import example_create, workspace_create

PROOF_LIFETIME = timedelta(days=1)


@transaction.atomic
def user_create(*, email: str, password: str, name: str = "", verified: bool = False) -> User:
    """The first user runs the deployment, and so gets Django admin and host trust."""
    lock_deployment()
    is_first = not User.objects.exists()
    user = User(email=email.strip().lower(), name=one_line(name), email_verified=verified)
    user.is_staff = user.is_superuser = user.has_host_trust = is_first
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error}) from None
    user.set_password(password)
    validate(user)
    user.save()
    return user


def address_verify(user: User) -> None:
    user.email_verified = True
    user.save(update_fields=["email_verified"])


def address_proof(user: User) -> str:
    """For a link that is mailed to the address."""
    return _proof_signer(user).sign(str(user.pk))


def address_prove(user: User, proof: str) -> None:
    """Only works signed in, so a stray click cannot verify an impostor who typed the address."""
    try:
        _proof_signer(user).unsign(proof, max_age=PROOF_LIFETIME)
    except signing.BadSignature:
        raise Forbidden(f"This link has expired, or was not sent to {user}.") from None
    address_verify(user)
    # SCIM names people by address, so its teams have waited for this.
    teams_follow_groups(user, user.claimed_groups.values_list("name", flat=True))


def require_rightful_owner(user: User, password: str) -> None:
    """For a command that finds an account by address. Anyone may have typed an unverified one."""
    if not (user.email_verified or user.check_password(password)):
        raise Conflict(
            f"{user} has an account, but nothing proves that the address is its holder's. Set "
            "AGENTSETTINGS_PASSWORD to its password, or have the address's owner verify it or "
            "use a link from `agentsettings reset-password`."
        )


def setup_secret() -> str | None:
    """What the set-up link carries. There is none once anyone has an account."""
    if User.objects.exists():
        return None
    return salted_hmac("set-up link", "", algorithm="sha256").hexdigest()


def require_setup_secret(secret: str) -> None:
    expected = setup_secret()
    if expected is None or not constant_time_compare(secret, expected):
        raise NotFound("This set-up link is wrong or has been used. Sign in instead.")


@transaction.atomic
def deployment_set_up(
    *,
    secret: str,
    email: str,
    password: str,
    name: str,
    workspace_name: str,
    coder_as_default: bool = False,
    example: bool = False,
) -> Actor:
    """Returns the owner in the workspace to open first."""
    lock_deployment()
    require_setup_secret(secret)
    user = user_create(email=email, password=password, name=name, verified=True)
    owner = workspace_create(user, name=workspace_name)
    if coder_as_default:
        above.contents.make_coder_the_default(owner)
    return example_create(user) if example else owner


@transaction.atomic
def deployment_bootstrap(*, email: str, password: str, workspace_name: str, role: Role) -> Actor:
    """Creates whichever of the user, the workspace and the membership is missing."""
    lock_deployment()
    user = User.objects.filter(email=email.strip().lower()).first()
    if user is None and not password:
        raise ValidationError("Set AGENTSETTINGS_PASSWORD to the new user's password.")
    user = user or user_create(email=email, password=password, verified=True)
    require_rightful_owner(user, password)
    if not user.is_active:
        raise ValidationError(f"The account {user} is deactivated.")

    workspace = _only_workspace_called(workspace_name)
    if workspace is None:
        if role is not Role.OWNER:
            raise ValidationError(f"Bootstrap an owner of “{workspace_name}” first.")
        return workspace_create(user, name=workspace_name)
    lock_workspace(workspace.pk)
    return find_actor(user, workspace.slug) or member_add(user, workspace, role)


def reset_path(user: User) -> str:
    """It stops working once the person signs in or their password changes."""
    arguments = [user_pk_to_url_str(user), default_token_generator.make_token(user)]
    return reverse("account_reset_password_from_key", args=arguments)


def reset_path_for(email: str) -> str:
    user = User.objects.filter(email=email.strip().lower()).first()
    if user is None:
        raise NotFound(f"Nobody has an account as {email}.")
    if not user.is_active:
        raise Conflict(f"The account {user} is deactivated.")
    return reset_path(user)


@transaction.atomic
def password_reset(user: User, password: str, *, after_break_in: bool = False) -> None:
    """The link came by mail or from the operator, so it also proves whose address this is."""
    lock_deployment()
    user.email_verified = True
    user.sso_issuer = user.sso_subject = user.confirmed_until = None
    user.save(update_fields=["email_verified", "sso_issuer", "sso_subject", "confirmed_until"])
    _replace_password(user, password, WorkspaceAction.PASSWORD_RESET, after_break_in)
    teams_follow_groups(user, [])  # The provider can no longer take its groups away.
    RefreshToken.objects.filter(user=user).delete()


@transaction.atomic
def password_change(user: User, password: str, *, after_break_in: bool = False) -> None:
    lock_deployment()
    _replace_password(user, password, WorkspaceAction.PASSWORD_CHANGED, after_break_in)


def _proof_signer(user: User) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"address:{user.email}")


def _only_workspace_called(name: str) -> Workspace | None:
    if by_slug := Workspace.objects.filter(slug=name).first():
        return by_slug
    namesakes = list(Workspace.objects.filter(name=one_line(name)))
    if len(namesakes) > 1:
        slugs = ", ".join(workspace.slug for workspace in namesakes)
        raise ValidationError(f"Several workspaces are called “{name}”. Give a slug: {slugs}.")
    return namesakes[0] if namesakes else None


def _replace_password(
    user: User, password: str, action: WorkspaceAction, after_break_in: bool
) -> None:
    """Ends the person's tokens and invitations. After a break-in, ends their other work too."""
    user.set_password(password)
    user.save(update_fields=["password"])
    for actor in actors_of(user):
        with writing(actor, Right.RUN):
            audit.record(actor, action, user, {"after_break_in": after_break_in})
            held = exposed(Change(actor, user, "Its person set a new password."))
            end_all(each for each in held if each.is_personal or after_break_in)
    LoginRequest.objects.usable().filter(answered_by=user).update(ended_at=timezone.now())
