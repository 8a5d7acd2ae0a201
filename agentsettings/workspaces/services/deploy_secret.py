"""The secret that an admin types to approve a deploy call. Only its hash is kept."""

from django.contrib.auth.hashers import check_password, make_password
from django.core.cache import cache
from django.core.exceptions import ValidationError

from agentsettings.validation import require_storable
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Workspace

MIN_LENGTH = 8
MAX_WRONG_GUESSES = 5
THROTTLE_MINUTES = 15


def deploy_secret_set(actor: Actor, secret: str) -> None:
    require_storable(secret)
    if len(secret.strip()) < MIN_LENGTH:
        raise ValidationError({"secret": f"Use at least {MIN_LENGTH} characters."})
    hashed = make_password(secret)
    with writing(actor, Right.OWN):
        Workspace.objects.filter(pk=actor.workspace.pk).update(deploy_secret=hashed)
        audit.record(actor, WorkspaceAction.DEPLOY_SECRET_SET, actor.workspace)


def deploy_secret_clear(actor: Actor) -> None:
    with writing(actor, Right.OWN):
        having_one = Workspace.objects.filter(pk=actor.workspace.pk).exclude(deploy_secret="")
        if having_one.update(deploy_secret=""):
            audit.record(actor, WorkspaceAction.DEPLOY_SECRET_CLEARED, actor.workspace)


def require_deploy_secret(actor: Actor, typed: str) -> None:
    """Call it outside a transaction, or the refusal would roll back the record of the guess."""
    hashed = Workspace.objects.get(pk=actor.workspace.pk).deploy_secret
    if not hashed:
        raise _refusal("There is no deploy secret. An owner can set one on the General page.")
    if not typed:
        raise _refusal("Type the deploy secret.")
    guess = _reserve_guess(actor)
    if not check_password(typed, hashed):
        audit.record(actor, WorkspaceAction.DEPLOY_SECRET_MISTYPED, actor.workspace)
        raise _refusal("That is not the deploy secret.")
    cache.delete(guess)


def _reserve_guess(actor: Actor) -> str:
    """A key per guess, taken first, counts guesses made at once; the cache's `incr` would not."""
    for number in range(MAX_WRONG_GUESSES):
        key = f"deploy-secret-guess:{actor.workspace.pk}:{actor.user.pk}:{number}"
        if cache.add(key, True, timeout=THROTTLE_MINUTES * 60):
            return key
    raise _refusal(f"Too many wrong guesses. Try again in {THROTTLE_MINUTES} minutes.")


def _refusal(message: str) -> ValidationError:
    return ValidationError({"confirmation": message})
