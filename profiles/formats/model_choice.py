"""An imported profile's model. One that the catalog lacks leaves it requiring configuration."""

from collections.abc import Iterator, Mapping
from typing import Any

from profiles.choices import ModelPolicy
from profiles.models import CatalogEntry, Profile

AUTO = {"model_policy": ModelPolicy.AUTO.value, "fixed_model": None, "unmapped_model": ""}
MODEL = tuple(AUTO)


def fixed_to(entry: CatalogEntry) -> dict[str, Any]:
    fixed = {"model_policy": ModelPolicy.FIXED.value, "fixed_model": entry.model_id}
    return AUTO | fixed | {"default_agent": entry.agent}


def unmapped(model: str) -> dict[str, Any]:
    return AUTO | {"unmapped_model": model[:256]}


def was_configured(existing: Profile | None, values: Mapping[str, Any]) -> bool:
    """Whether the profile once lacked this very model, and has been given another."""
    model = values.get("unmapped_model")
    if not model or existing is None or existing.built_in or existing.unmapped_model:
        return False
    return existing.versions.filter(snapshot__unmapped_model=model).exists()


def settle_model(values: dict[str, Any], *, keep_own: bool) -> Iterator[str]:
    """With `keep_own`, takes the file's model out of `values`."""
    if keep_own:
        for name in (*MODEL, "default_agent", "candidate_models"):
            values.pop(name, None)
        yield "The model chosen here is kept."
    elif model := values.get("unmapped_model"):
        yield f"The model “{model}” is not in the catalog. It will not run until you choose one."
