"""A model that the catalog lacks leaves an imported profile requiring configuration."""

from collections.abc import Iterator
from typing import Any

from profiles.choices import ModelPolicy
from profiles.formats.reading import Destination
from profiles.models import ProfileVersion


def leave_unmapped(model: str, values: dict[str, Any], into: Destination) -> Iterator[str]:
    """Asks once for each model, so that importing again undoes no choice made since."""
    was_asked = ProfileVersion.objects.filter(
        profile__workspace=into.actor.workspace,
        profile__slug=values["slug"],
        profile__built_in=False,
        profile__unmapped_model="",
        snapshot__unmapped_model=model,
    ).exists()
    asking = {"model_policy": ModelPolicy.AUTO.value, "fixed_model": None, "unmapped_model": model}
    if was_asked:
        for name in [*asking, "default_agent", "candidate_models"]:
            values.pop(name, None)
        yield f"The model “{model}” is not in the catalog, so the one chosen since stays."
    else:
        values |= asking
        yield f"The model “{model}” is not in the catalog. It will not run until you choose one."
