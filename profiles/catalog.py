"""The models that a workspace can pick from: a short built-in list, plus its own entries."""

from typing import TYPE_CHECKING

from agentsettings.workspaces.models import Workspace
from capabilities.agents import Agent
from profiles.models import CatalogEntry

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

    from profiles.prices import Price


class Catalog:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own = {(entry.agent, entry.model_id): entry for entry in workspace.catalog.all()}

    def find(self, agent: str, model_id: str | None) -> CatalogEntry | None:
        if own := self._own.get((agent, model_id or "")):
            return own
        label = Agent(agent).traits.models.get(model_id or "") if agent in list(Agent) else None
        if not (model_id and label):
            return None
        return CatalogEntry(
            workspace=self._workspace, agent=str(agent), model_id=model_id, label=label
        )

    def entries(self, agent: str | None = None) -> list[CatalogEntry]:
        """By agent. Each agent's built-in models come before those that the workspace added."""
        return [
            entry
            for each in Agent
            if agent in {None, each}
            for model_id in dict.fromkeys([*each.traits.models, *self._own_ids(each)])
            if (entry := self.find(each, model_id))
        ]

    def current(self, agent: str) -> list[CatalogEntry]:
        return [entry for entry in self.entries(agent) if not entry.retired]

    def is_retired(self, agent: str, model_id: str | None) -> bool:
        entry = self.find(agent, model_id)
        return entry is not None and entry.retired

    def price(self, agent: str, model_id: str) -> "Price | None":
        """None means unpriced, which is not the same as free."""
        from profiles.prices import Price  # Slow to load, and most requests never need it.

        model, entry = _listed(agent, model_id), self.find(agent, model_id)
        price = Price.listed(model) if model else None
        if entry and entry.input_price is not None and entry.output_price is not None:
            own = entry.input_price, entry.output_price, entry.cached_input_price
            return (price or Price({})).repriced(*own)
        return price

    def price_as_used(self, agent: str, reported: str, planned: str) -> "Price | None":
        """For a model as a provider reports it, which may be another name for the planned one."""
        if not reported:
            return self.price(agent, planned)
        model, names = _listed(agent, reported), [reported]
        if _listed(agent, planned) in (None, model):
            names.append(planned)
        if model:
            names.append(model.id.removeprefix(Agent(agent).traits.price_prefix))
        entries = filter(None, (self.find(agent, name) for name in names))
        with_own_price = (each.model_id for each in entries if each.input_price is not None)
        return self.price(agent, next(with_own_price, reported))

    def _own_ids(self, agent: str) -> list[str]:
        return [entry.model_id for entry in self._own.values() if entry.agent == agent]


def on_price_list(agent: str, model_id: str) -> bool:
    """Whether the agent's provider lists exactly this model, and has not deprecated it."""
    model = _listed(agent, model_id)
    return model is not None and model.id == model_id and not model.deprecated


def _listed(agent: str, model_id: str) -> "ModelInfo | None":
    from profiles.prices import listed_model

    traits = Agent(agent).traits
    return listed_model(traits.provider, traits.price_prefix + model_id) if model_id else None
