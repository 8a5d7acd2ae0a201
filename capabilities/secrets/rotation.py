"""Moving every secret to a new key. Stopped at any point, it leaves every secret readable."""

from pathlib import Path
from typing import Any

from django.apps import apps
from django.db import connection, transaction
from django.db.models import F
from filelock import FileLock

from agentsettings.common import vault
from agentsettings.common.errors import Blocked, Conflict
from agentsettings.common.home import new_key, replace_key
from agentsettings.workspaces.models import Workspace


def rotate_key_file(path: Path) -> int:
    with FileLock(path.with_suffix(".lock")):
        key = new_key()
        replace_key(path, ",".join([key, *vault.keys()]))
        count = reencrypt()
        replace_key(path, key)
    return count


def reencrypt() -> int:
    """Puts every secret under the first key, or none of them. Returns how many there are."""
    if connection.vendor == "sqlite":
        # The old key is about to go, so this commit has to survive a power cut.
        connection.cursor().execute("PRAGMA synchronous=FULL")
    with transaction.atomic():
        # This locks every workspace, and makes gateways drop what they have cached.
        Workspace.objects.update(revision=F("revision") + 1)
        secrets = [row for model in _encrypted_models() for row in model.objects.all()]
        unreadable = []
        for secret in secrets:
            try:
                moved = vault.reencrypt(secret.ciphertext)
            except Conflict:
                where = f" in {secret.workspace}" if hasattr(secret, "workspace") else ""
                unreadable.append(f"{secret}{where}")
            else:  # A token that was refreshed meanwhile is under the new key already.
                as_read = type(secret).objects.filter(pk=secret.pk, ciphertext=secret.ciphertext)
                as_read.update(ciphertext=moved)
        if unreadable:
            raise Blocked("No key opens these secrets. Add theirs, or replace them", unreadable)
    return len(secrets)


def _encrypted_models() -> list[Any]:
    return [model for model in apps.get_models() if hasattr(model, vault.COLUMN)]
