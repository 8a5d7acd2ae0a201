"""The secret that an admin types to approve a deploy call. Only its hash is kept."""

from django.contrib.auth.hashers import check_password
from django.core.exceptions import ValidationError

from agentsettings.workspaces.access import Actor


def require_deploy_secret(actor: Actor, typed: str) -> None:
    if not check_password(typed, actor.workspace.deploy_secret):
        raise ValidationError({"confirmation": "That is not the deploy secret."})
