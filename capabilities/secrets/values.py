"""Reading secrets' values, to fill in a config. They are never shown to a person."""

from collections.abc import Collection

from capabilities import vault
from capabilities.models import Secret


def secret_values(workspace_id: int, names: Collection[str]) -> dict[str, str]:
    """Of those names that exist."""
    secrets = Secret.objects.filter(workspace_id=workspace_id, name__in=names)
    return {secret.name: vault.decrypt(secret.ciphertext) for secret in secrets}
