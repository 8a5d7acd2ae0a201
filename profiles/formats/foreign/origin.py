"""The way back: the document that a profile came from, and which settings are still as it said."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator

from profiles.canonical import canonical
from profiles.models import Profile
from profiles.schemas import Schema

PRIVATE_KEY = re.compile(
    r"(secret|password|token|key|credentials?|authorization|url|endpoint|connectionRef)$", re.I
)


@dataclass(frozen=True)
class Origin:
    profile: Profile
    document: dict[str, Any]
    fingerprints: dict[str, str]

    @classmethod
    def of(cls, profile: Profile, format_name: str, schema: Schema) -> "Origin":
        """Empty unless the profile came from this format."""
        match profile.foreign.get(format_name):
            case {"document": dict(document), "fingerprints": dict(fingerprints)}:
                # It may have been edited in an export of our own format.
                if Draft202012Validator(schema).is_valid(document):
                    return cls(profile, without_private(document, []), fingerprints)
        return cls(profile, {}, {})

    def unedited(self, *names: str) -> bool:
        now = fingerprints_of(self.profile.values(names))
        return now.items() <= self.fingerprints.items()


def fingerprints_of(values: Mapping[str, Any]) -> dict[str, str]:
    """Enough to notice an edit, without a second copy of a long prompt."""
    texts = {name: json.dumps(canonical(name, v), sort_keys=True) for name, v in values.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def without_private(value: Any, dropped: list[str]) -> Any:
    """Leaves out what is named like a credential or a connection, and lists it in `dropped`."""
    if isinstance(value, list):
        return [without_private(item, dropped) for item in value]
    if not isinstance(value, dict):
        return value
    private = [key for key, v in value.items() if isinstance(v, str) and PRIVATE_KEY.search(key)]
    dropped += private
    return {key: without_private(v, dropped) for key, v in value.items() if key not in private}
