"""Choosing an imported profile's model. If no list has it, an admin has to pick one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from capabilities.agents import Agent
from profiles.catalog import Catalog, on_price_list
from profiles.choices import ModelPolicy
from profiles.formats.notes import Cosmetic
from profiles.models import CatalogEntry, Profile
from profiles.services.library import model_add

AUTO = {"model_policy": ModelPolicy.AUTO.value, "fixed_model": None, "unmapped_model": ""}
MODEL = tuple(AUTO)
ENGINE = (*MODEL, "default_agent", "candidate_models")
# A family's name stands for its newest model.
FAMILIES = {
    **dict.fromkeys(["sonnet", "opus", "haiku", "fable"], Agent.CLAUDE),
    **dict.fromkeys(["pro", "flash"], Agent.GEMINI),
}
MAKERS = {"claude": Agent.CLAUDE, "gpt": Agent.CODEX, "gemini": Agent.GEMINI}
# What clients write around a model: `openai/…`, `openai:…`, `… (copilot)` and `…-20251001`.
TRIMMINGS = re.compile(r"^.*[/:]| ?\([\w ]+\)|-20\d{6}$")


def fixed_to(entry: CatalogEntry) -> dict[str, Any]:
    fixed = {"model_policy": ModelPolicy.FIXED.value, "fixed_model": entry.model_id}
    return AUTO | fixed | {"default_agent": entry.agent}


def unmapped(model: str) -> dict[str, Any]:
    return AUTO | {"unmapped_model": model[:256]}


def model_values(wanted: str | None, catalog: Catalog, notes: list[str]) -> dict[str, Any]:
    """`wanted` is a display name or an id, with or without a provider in front."""
    wanted = one_line(wanted or "")
    if not wanted:
        return dict(AUTO)
    if (entry := in_catalog(wanted, catalog)) is None:
        return unmapped(wanted)
    if entry.model_id != wanted:
        notes.append(Cosmetic(f"The model “{wanted}” became {entry.model_id}."))
    return fixed_to(entry)


def in_catalog(wanted: str, catalog: Catalog) -> CatalogEntry | None:
    """The current model that some client calls `wanted`. Never another version of it."""
    current = [entry for entry in catalog.entries() if not entry.retired]
    plain = TRIMMINGS.sub("", wanted[:256])
    for spelling in map(_folded, [wanted, wanted.partition("/")[2], plain]):
        for entry in current:
            if spelling and spelling in {_folded(entry.model_id), _folded(entry.label)}:
                return entry
    agent = FAMILIES.get(family := plain.lower())
    return next((e for e in current if e.agent == agent and family in e.model_id.split("-")), None)


def add_listed_model(actor: Actor, values: dict[str, Any]) -> Iterator[str]:
    """Files pin older models than the catalog's. One that is still priced joins the catalog."""
    wanted = values.get("unmapped_model") or ""
    model_id = TRIMMINGS.sub("", wanted).casefold().replace(" ", "-")
    if (agent := MAKERS.get(model_id.partition("-")[0])) is None:
        return
    if agent is Agent.CLAUDE:  # Cursor writes `claude-4.5-sonnet`.
        model_id = re.sub(r"-([\d.]+)-([a-z]+)$", r"-\2-\1", model_id).replace(".", "-")
    if not on_price_list(agent, model_id):
        return
    entry = Catalog(actor.workspace).find(agent, model_id)
    entry = entry or model_add(actor, agent=agent.value, model_id=model_id)
    if not entry.retired:
        values |= fixed_to(entry)
        yield Cosmetic(
            f"Its model {model_id} is added to the catalog for {agent.label}. "
            "Check that the provider still serves it."
        )


def was_configured(existing: Profile | None, values: Mapping[str, Any]) -> bool:
    """Whether an earlier import brought this same unknown model, and an admin has replaced it."""
    model = values.get("unmapped_model")
    if not model or existing is None or existing.built_in or existing.unmapped_model:
        return False
    return existing.versions.filter(snapshot__unmapped_model=model).exists()


def settle_model(
    values: dict[str, Any], existing: Profile | None, *, keep_own: bool, becomes_default: bool
) -> Iterator[str]:
    """Takes the file's model out of `values` where it must not replace the profile's."""
    model = values.get("unmapped_model")
    missing = f"The model “{model}” is not in the catalog."
    if keep_own:
        for name in ENGINE:
            values.pop(name, None)
        yield Cosmetic("The model chosen here is kept.")
    elif model and (becomes_default or (existing and existing.is_workspace_default)):
        values |= existing.values(ENGINE) if existing and not existing.unmapped_model else AUTO
        instead = values["fixed_model"] or ModelPolicy(values["model_policy"]).label
        yield f"{missing} The workspace default must be able to run, so it uses {instead}."
    elif model:
        yield f"{missing} It will not run until you choose one."


def _folded(model: str) -> str:
    return model.casefold().replace(" ", "-").replace(".", "-")
