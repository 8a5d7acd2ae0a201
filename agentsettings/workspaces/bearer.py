"""Bearer secrets: random enough that a fast hash protects them at rest."""

import hashlib
import secrets


def new_secret(kind: str) -> str:
    """The prefix tells people and secret scanners what they have found."""
    return f"as_{kind}_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
