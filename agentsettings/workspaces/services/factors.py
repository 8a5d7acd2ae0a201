"""A second factor for passwords: django-allauth's authenticator app codes and recovery codes."""

from allauth.core import context
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.db import transaction

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import actors_of, begin_change, lock_deployment
from agentsettings.workspaces.models import FactorSecret, User
from agentsettings.workspaces.services.sign_in import OPERATOR


class FactorAction(audit.Action):
    ADDED = "account.second_factor_added", "added a second factor to"
    REMOVED = "account.second_factor_removed", "removed the second factor of"
    CODES_REPLACED = "account.recovery_codes_replaced", "replaced the recovery codes of"
    CODE_USED = "account.recovery_code_used", "used a recovery code of"


class FactorAdapter(DefaultMFAAdapter):
    """allauth stores only the id of a `FactorSecret`."""

    def encrypt(self, text: str) -> str:
        user = context.request.user
        return str(FactorSecret.objects.create(user=user, ciphertext=vault.encrypt(text)).pk)

    def decrypt(self, encrypted_text: str) -> str:
        return vault.decrypt(FactorSecret.objects.get(pk=encrypted_text).ciphertext)


@transaction.atomic
def factor_add(user: User, *, key: str, code: str, password: str) -> list[str]:
    """Returns the recovery codes. The caller has checked the code and the password."""
    _lock_unchanged(user)
    TOTP.activate(user, key).validate_code(code)  # This spends the code.
    user.has_second_factor = True
    user.set_password(password)  # A new salt signs out the browsers that gave no code.
    user.save(update_fields=["has_second_factor", "password"])
    _record(user, FactorAction.ADDED)
    return list(RecoveryCodes.activate(user).get_unused_codes())


@transaction.atomic
def factor_accepts(user: User, code: str) -> bool:
    """Each code works once. The caller throttles attempts."""
    lock_deployment()
    app = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).first()
    if app is None:
        return False
    if TOTP(app).validate_code(code):
        return True
    if is_recovery_code := bool(_recovery_codes(user).validate_code(code)):
        _record(user, FactorAction.CODE_USED)
    return is_recovery_code


def recovery_codes_left(user: User) -> int:
    return len(_recovery_codes(user).get_unused_codes())


@transaction.atomic
def recovery_codes_replace(user: User) -> list[str]:
    _lock_unchanged(user)
    old = _recovery_codes(user).instance
    FactorSecret.objects.filter(pk=old.data["seed"]).delete()
    old.delete()
    _record(user, FactorAction.CODES_REPLACED)
    return list(RecoveryCodes.activate(user).get_unused_codes())


@transaction.atomic
def factor_remove(user: User, *, by: str = "") -> None:
    _lock_unchanged(user)
    Authenticator.objects.filter(user=user).delete()
    user.has_second_factor = False
    user.save(update_fields=["has_second_factor"])
    _record(user, FactorAction.REMOVED, by)
    FactorSecret.objects.filter(user=user).delete()


def factor_reset(email: str) -> User:
    """The operator's way back in, for someone who has lost both their app and their codes."""
    user = User.objects.filter(email=email.strip().lower(), has_second_factor=True).first()
    if user is None:
        raise NotFound(f"No account with a second factor has the address {email}.")
    factor_remove(user, by=OPERATOR)
    return user


def _recovery_codes(user: User) -> RecoveryCodes:
    # Not `Authenticator.wrap`, which loads a library for passkeys.
    return RecoveryCodes(
        Authenticator.objects.get(user=user, type=Authenticator.Type.RECOVERY_CODES)
    )


def _lock_unchanged(user: User) -> None:
    lock_deployment()
    as_read = {"password": user.password, "has_second_factor": user.has_second_factor}
    if not User.objects.filter(pk=user.pk, **as_read).exists():
        raise Conflict("This account has just changed. Try again.")


def _record(user: User, action: FactorAction, by: str = "") -> None:
    for actor in actors_of(user):
        if begin_change(actor.workspace.pk):
            audit.record_in(actor.workspace, by or user.email, action, user)
