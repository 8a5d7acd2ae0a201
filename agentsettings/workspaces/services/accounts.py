"""Creating people, beginning with the first, and knowing whose address each has."""

from collections.abc import Callable
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from agentsettings.errors import Conflict, Forbidden, NotFound
from agentsettings.text import one_line
from agentsettings.validation import validate
from agentsettings.workspaces.access import Actor, find_actor, lock_deployment, lock_workspace
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services.members import member_add
from agentsettings.workspaces.services.workspaces import example_create, workspace_create

PROOF_LIFETIME = timedelta(days=1)

# Profiles are an upper layer, which registers here.
on_coder_chosen: list[Callable[[Actor], object]] = []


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
    """It takes the account as well as the mail, so an idle click vouches for no impostor."""
    try:
        _proof_signer(user).unsign(proof, max_age=PROOF_LIFETIME)
    except signing.BadSignature:
        raise Forbidden(f"This link has expired, or was not sent to {user}.") from None
    address_verify(user)


def _proof_signer(user: User) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"address:{user.email}")


def require_rightful_owner(user: User, password: str) -> None:
    """Before a command gives an account something by its address, which anyone may have typed."""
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
    for promote in on_coder_chosen if coder_as_default else []:
        promote(owner)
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


def _only_workspace_called(name: str) -> Workspace | None:
    if by_slug := Workspace.objects.filter(slug=name).first():
        return by_slug
    namesakes = list(Workspace.objects.filter(name=one_line(name)))
    if len(namesakes) > 1:
        slugs = ", ".join(workspace.slug for workspace in namesakes)
        raise ValidationError(f"Several workspaces are called “{name}”. Give a slug: {slugs}.")
    return namesakes[0] if namesakes else None
