"""Who support staff are, and what they may do. Only a command on the server changes that."""

from enum import Enum

from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Model, QuerySet

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces.access import why_barred
from agentsettings.workspaces.models import ApiToken, AuditEvent, SignIn, User, Workspace
from agentsettings.workspaces.services.accounts import require_rightful_owner, user_create
from governor.runs.models import Machine, Run, RunnerToken
from governor.triggers.models import WorkflowRun
from profiles.models import Profile, ProfileVersion, StoredRule

GROUP = "Support"
READABLE = [
    Workspace, User, ApiToken, Machine, RunnerToken, Profile, ProfileVersion, StoredRule, Run,
    WorkflowRun, AuditEvent,
]  # fmt: skip


class Power(Enum):
    """A permission to make one change, in any workspace."""

    DISABLE_PROFILE = "disable", Profile
    CANCEL_RUN = "cancel", Run
    REVOKE_API_TOKEN = "revoke", ApiToken
    REVOKE_RUNNER_TOKEN = "revoke", RunnerToken
    TRANSFER_WORKSPACE = "transfer", Workspace

    def is_held_by(self, user: User) -> bool:
        verb, model = self.value
        return user.is_staff and user.has_perm(f"{model._meta.app_label}.{_codename(verb, model)}")


@transaction.atomic
def support_group() -> Group:
    """The group, with this release's permissions and no others."""
    wanted = [*(("view", model) for model in READABLE), *(power.value for power in Power)]
    group, _ = Group.objects.get_or_create(name=GROUP)
    group.permissions.set([_permission(verb, model) for verb, model in wanted])
    return group


def everyone() -> QuerySet[User]:
    return User.objects.filter(is_staff=True)


@transaction.atomic
def staff_add(email: str, password: str = "") -> User:
    """With a password it creates a missing account, as staff need belong to no workspace."""
    if not User.objects.exists():
        raise Conflict("Create the first owner before any support staff.")
    user = _with_address(email)
    if user is None and not password:
        raise NotFound(f"{email} has no account. To create one, set AGENTSETTINGS_PASSWORD.")
    if user and password and not user.check_password(password):
        raise Conflict(
            f"{user} already has an account, with another password. "
            "If you know whose it is, unset AGENTSETTINGS_PASSWORD to make it staff."
        )
    user = user or user_create(email=email, password=password, verified=True)
    require_rightful_owner(user, password)
    if not user.is_active:
        raise Conflict(f"The account {user} is deactivated.")
    user.is_staff = True
    user.save(update_fields=["is_staff"])
    user.groups.add(support_group())
    return user


@transaction.atomic
def staff_remove(email: str) -> User:
    """Also ends superuser status, which counts nowhere but in Django admin."""
    user = _with_address(email)
    if user is None or not user.is_staff:
        raise NotFound(f"{email} is not support staff.")
    user.is_staff = user.is_superuser = False
    user.save(update_fields=["is_staff", "is_superuser"])
    user.groups.remove(support_group())
    return user


def _with_address(email: str) -> User | None:
    return User.objects.filter(email=email.strip().lower()).first()


def _codename(verb: str, model: type[Model]) -> str:
    return f"{verb}_{model._meta.model_name}"


def _permission(verb: str, model: type[Model]) -> Permission:
    return Permission.objects.get_or_create(
        content_type=ContentType.objects.get_for_model(model),
        codename=_codename(verb, model),
        defaults={"name": f"Can {verb} {model._meta.verbose_name}"},
    )[0]


def closed_to(staff: User) -> QuerySet[Workspace]:
    """The workspaces whose sign-in requirement this person does not meet."""
    unmet = [each for each in SignIn if why_barred(staff, Workspace(sign_in=each))]
    return Workspace.objects.filter(sign_in__in=unmet)
