"""A held call's arguments. If they are long, the payload has a preview in their place."""

import json
from itertools import islice
from typing import Any

from agentsettings.common import vault
from governor.inbox.models import Decision, Enclosure

LONGEST_INLINE = 16_000
PREVIEW_LENGTH = 4_000
PREVIEWED_TEXT, PREVIEWED_ITEMS = 300, 20


def split(payload: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The payload to store, and the arguments that were too long to stay in it, if any."""
    arguments = payload.get("arguments")
    if len(json.dumps(arguments, ensure_ascii=False)) <= LONGEST_INLINE:
        return payload, None
    preview = json.dumps(_shortened(arguments), indent=2, ensure_ascii=False)[:PREVIEW_LENGTH]
    # Null, and not the shortened values, so that no program takes those for the whole call.
    return payload | {"arguments": None, "preview": preview}, arguments


def whole_payload(decision: Decision) -> dict[str, Any]:
    payload: dict[str, Any] = decision.payload
    if "preview" not in payload or (arguments := _read(decision, "arguments")) is None:
        return payload
    return {key: payload[key] for key in payload if key != "preview"} | {"arguments": arguments}


def unsealed(decision: Decision) -> Any:
    sealed = _read(decision, "sealed")
    return json.loads(vault.decrypt(sealed)) if sealed else None


def forget_arguments(decision: Decision) -> None:
    """Also saves any other change to the payload."""
    for key in ("arguments", "preview"):
        decision.payload.pop(key, None)
    Decision.objects.filter(pk=decision.pk).update(payload=decision.payload, is_sealed=False)
    Enclosure.objects.filter(decision=decision).delete()


def _read(decision: Decision, column: str) -> Any:
    return Enclosure.objects.filter(decision=decision).values_list(column, flat=True).first()


def _shortened(value: Any) -> Any:
    """Cuts each long value by itself, so that a file's contents do not hide its path."""
    if isinstance(value, str) and len(value) > PREVIEWED_TEXT:
        return f"{value[:PREVIEWED_TEXT]}… ({len(value):,} characters in all)"
    if isinstance(value, list):
        more = [f"… ({len(value):,} items in all)"] if len(value) > PREVIEWED_ITEMS else []
        return [*map(_shortened, value[:PREVIEWED_ITEMS]), *more]
    if isinstance(value, dict):
        kept = {key: _shortened(value[key]) for key in islice(value, PREVIEWED_ITEMS)}
        return kept | ({"…": f"({len(value):,} keys in all)"} if len(kept) < len(value) else {})
    return value
