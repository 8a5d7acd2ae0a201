"""The digests and signatures of the chain. Stored seals depend on every detail here."""

import hashlib
import hmac
import json
import secrets
import struct
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from cryptography.fernet import InvalidToken

from agentsettings.common import vault
from agentsettings.common.characters import storable
from agentsettings.common.errors import Conflict
from agentsettings.workspaces.models import AuditChain, AuditEvent, AuditSeal

Row = Mapping[str, Any]

COLUMNS = [field.attname for field in AuditEvent._meta.concrete_fields]
DIGEST_BYTES = 16
ENTRY = struct.Struct(f">q{DIGEST_BYTES}s")

_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Broken(Conflict):
    """The chain's own record cannot be trusted, so nothing is sealed or expired under it."""


def digest(event: Row) -> bytes:
    """Null columns are left out, so that adding one to the table changes no digest."""
    filled = {name: value for name, value in event.items() if value is not None}
    return hashlib.sha256(_canonical(filled)).digest()[:DIGEST_BYTES]


def entries_of(seal: AuditSeal) -> dict[int, bytes]:
    return dict(ENTRY.iter_unpack(seal.entries))


def new_ciphertext(workspace_id: int) -> str:
    return vault.cipher().encrypt(_label(workspace_id) + secrets.token_bytes(32)).decode()


class Key:
    """Random, and stored encrypted, so the chain outlives a new server key and a restore."""

    def __init__(self, chain: AuditChain) -> None:
        try:
            self._key = vault.cipher().decrypt(chain.ciphertext)
        except (InvalidToken, ValueError):
            raise Broken("The chain's key was replaced, or this server cannot open it.") from None
        if not self._key.startswith(_label(chain.workspace_id)):
            raise Broken("The chain's key was replaced.")

    def for_chain(self, chain: AuditChain) -> str:
        end = [chain.last_number, chain.last_signature, chain.sealed_through, chain.newest_at]
        start = [chain.began_at, chain.retention_days, chain.expired_number, chain.expired_through]
        return self._sign("chain", start, end)

    def for_seal(self, seal: AuditSeal) -> str:
        place = [seal.number, seal.previous, seal.after_id, seal.last_id]
        entries = hashlib.sha256(seal.entries).hexdigest()
        return self._sign("seal", place, entries, seal.newest_at, seal.sealed_at)

    def for_amendment(self, digests: object) -> str:
        return self._sign("amendment", digests)

    def _sign(self, *parts: object) -> str:
        return hmac.new(self._key, _canonical(list(parts)), "sha256").hexdigest()


def trusted_key(chain: AuditChain) -> Key:
    """Signing a record that someone has altered would make the alteration look like ours."""
    key = Key(chain)
    if chain.signature != key.for_chain(chain):
        raise Broken("The record of where the chain starts and ends was edited.")
    return key


def _label(workspace_id: int) -> bytes:
    """Not UTF-8, so a secret that someone chose cannot stand in for the key, nor the reverse."""
    return b"\xff%d:" % workspace_id


def _canonical(value: Any) -> bytes:
    return _to_json(_portable(value)).encode()


def _portable(value: Any) -> Any:
    """The same in SQLite and PostgreSQL, which stores no NUL and gives 1e22 back as an integer."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(name): _portable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_portable(each) for each in value]
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    return value
