"""Secrets at rest: encrypted if they are needed again, and hashed if they are only checked."""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from agentsettings.common.errors import Conflict

# Every model keeps what it encrypts in a column of this name, which is how a backup finds it.
COLUMN = "ciphertext"
UNKNOWN_KEY = "A secret was encrypted under a key that this server lacks."


def encrypt(value: str) -> str:
    return cipher().encrypt(value.encode()).decode()


def decrypt(ciphertext: str) -> str:
    try:
        return cipher().decrypt(ciphertext).decode()
    except InvalidToken:
        raise Conflict(UNKNOWN_KEY) from None


def reencrypt(ciphertext: str) -> str:
    """Under the first key. What it holds need not be text."""
    try:
        return cipher().rotate(ciphertext).decode()
    except InvalidToken:
        raise Conflict(UNKNOWN_KEY) from None


def cipher() -> MultiFernet:
    """The first of the deployment's keys encrypts, and any of them decrypts."""
    digests = (hashlib.sha256(key.encode()).digest() for key in keys())
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def keys() -> list[str]:
    """The key file is read each time, so that a running server follows a rotation."""
    file = settings.ENCRYPTION_KEY_FILE
    listed = file.read_text() if file else settings.ENCRYPTION_KEY
    return [key for entry in listed.split(",") if (key := entry.strip())]


def new_secret(kind: str) -> str:
    """The prefix tells people and secret scanners what they have found."""
    return f"as_{kind}_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """For a `new_secret`, which is random enough that a fast hash protects it."""
    return hashlib.sha256(secret.encode()).hexdigest()
