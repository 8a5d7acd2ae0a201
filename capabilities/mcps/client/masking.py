"""Hiding credentials in what a server sends back, before the model reads it.

Results are often code, which the model must get exactly. So unlike in a log, a value is never
masked for its name alone: `password = "hunter2"` in a test file stays as it is.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentsettings.common import masks
from capabilities.mcps.wire import Json

AWS_VALUE = r"[ \\\"'=:]{1,20}(?P<secret>[A-Za-z0-9+/]{40})(?![\w+/])"
AWS_NAMES = ("ccess_key", "ccessKey", "CCESS_KEY")
# A password or a bearer token must have a digit, which `user:password@` and `YOUR_TOKEN` lack.
UNMISTAKABLE = masks.WEBHOOKS + [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"://[\w.%+-]{0,100}+:(?!\$)(?=[^\s@/\d]{0,256}+\d)(?P<secret>[\w.%~!*+=^$&-]{8,256}+)@",
        r"Bearer (?=[\w.~+/-]{0,64}?\d)(?P<secret>[\w.~+/-]{20,}+=*)",
        *(name + AWS_VALUE for name in AWS_NAMES),
    )
]
SMALL_RESULT = 16_000
TEXT_TYPE = re.compile(r"text/|application/(json|xml|toml|(x-)?yaml|x-pem-file)")


@dataclass(frozen=True, slots=True)
class ResultMasks:
    secrets: tuple[str, ...] = ()
    by_shape: bool = True
    """False for a server that an admin has exempted."""

    def applied(self, result: Json) -> Json:
        """Most results hold no credential, which one search of all their text together shows."""
        texts = _texts_in(result)
        whole = " ".join(texts)
        may_hold_one = (
            "blob" in texts
            or any(map(whole.__contains__, masks.spellings(self.secrets)))
            or (self.by_shape and any(_spans_by_shape(whole)))
        )
        return dict(self._in_value(result)) if may_hold_one else result

    def _in_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._in_text(value)
        if isinstance(value, list | tuple):
            return [self._in_value(item) for item in value]
        if isinstance(value, dict):
            return {self._in_value(key): self._in_field(value, key) for key in value}
        return value

    def _in_field(self, holder: Json, key: str) -> Any:
        if not isinstance(value := holder[key], str):
            return self._in_value(value)
        if key == "data" and holder.get("type") in ("image", "audio"):
            return value
        if key == "blob" and "uri" in holder:
            return self._in_base64(value) if TEXT_TYPE.match(str(holder.get("mimeType"))) else value
        if self.by_shape and str(key).endswith(AWS_NAMES) and re.fullmatch(AWS_VALUE, f"={value}"):
            return masks.MASK
        return self._in_text(value)

    def _in_base64(self, blob: str) -> str:
        try:
            text = b64decode(blob).decode("latin-1")
        except ValueError:
            return self._in_text(blob)
        masked = self._in_text(text)
        return blob if masked == text else b64encode(masked.encode("latin-1")).decode()

    def _in_text(self, text: str) -> str:
        if len(text) < masks.SHORTEST_SECRET:
            return text
        spans = [*masks.spans_by_value(text, masks.spellings(self.secrets))]
        return masks.without(text, [*spans, *_spans_by_shape(text)] if self.by_shape else spans)


def is_small(result: Json) -> bool:
    """Whether masking it takes well under a millisecond. Finding that out takes less."""
    room, left = SMALL_RESULT, list[Any]([result])
    while left and room > 0:
        value = left.pop()
        if isinstance(value, str):
            room -= len(value)
        elif isinstance(value, dict | list | tuple) and (room := room - 50 * len(value)) > 0:
            left += [*value, *value.values()] if isinstance(value, dict) else value
    return room > 0


def _spans_by_shape(text: str) -> Iterator[masks.Span]:
    yield from masks.spans_by_shape(text)
    for pattern in UNMISTAKABLE:
        for found in pattern.finditer(text):
            yield found.span("secret")


def _texts_in(result: Json) -> list[str]:
    """Its keys too, each just before its value."""
    texts, left = [], list[Any]([result])
    while left:
        if isinstance(value := left.pop(), str):
            texts.append(value)
        elif isinstance(value, dict):
            for key, item in value.items():
                left += (item, key)
        elif isinstance(value, list | tuple):
            left += value
    return texts
