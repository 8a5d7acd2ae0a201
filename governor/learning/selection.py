"""Which model an Auto profile runs when the task names none."""

from random import Random

from agentsettings.money import dollars
from governor.learning.models import Watch
from governor.learning.statistics import bandit
from governor.runs.plans import Choice
from profiles.catalog import Catalog
from profiles.models import Profile

DEFAULT_CANDIDATES = 3
# Stands in for a model's cost until it has been seen: input, output and cached tokens.
TYPICAL_RUN = (400_000, 8_000, 340_000)

random = Random()


def choose_model(profile: Profile, agent: str, *, may_experiment: bool) -> Choice | None:
    records = records_of(profile, agent)
    if not records:
        return None
    frozen = Watch.objects.filter(profile=profile).exclude(frozen_at=None).first()
    if frozen and frozen.frozen_model in records:
        # The freeze is the owner's to know of, so the plan says only what was done.
        return Choice(frozen.frozen_model, "The incumbent, which is being kept for now.")
    best = bandit.incumbent(records, profile.success_value_usd)
    if frozen or not may_experiment:
        reason = f"The incumbent, not an experiment: {_summary(records[best])}."
        return Choice(best, reason, [] if frozen else [model for model in records if model != best])
    model = bandit.choose(records, profile.success_value_usd, random)
    role = "The best value so far" if model == best and records[model].runs else "Being tried out"
    return Choice(model, f"{role} among {len(records)} candidates: {_summary(records[model])}.")


def candidates_of(profile: Profile, agent: str, catalog: Catalog) -> list[str]:
    """The profile's own that are not retired, else the first few of the agent's catalog."""
    current = [entry.model_id for entry in catalog.current(agent)]
    chosen = [model for model in profile.candidate_models if model in current]
    return chosen or current[:DEFAULT_CANDIDATES]


def records_of(profile: Profile, agent: str) -> dict[str, bandit.Record]:
    catalog = Catalog(profile.workspace)
    candidates = candidates_of(profile, agent, catalog)
    arms = {arm.model: arm for arm in profile.arms.filter(agent=agent, model__in=candidates)}

    def record(model: str) -> bandit.Record:
        price = catalog.price(agent, model)
        list_cost = float(price.of_total(*TYPICAL_RUN)) if price else None
        if arm := arms.get(model):
            return bandit.Record(
                arm.runs, arm.successes, arm.priced_runs, arm.total_cost, list_cost
            )
        return bandit.Record(list_cost=list_cost)

    return {model: record(model) for model in candidates}


def _summary(record: bandit.Record) -> str:
    if not record.runs:
        return "no outcomes yet"
    success = f"{record.successes / record.runs:.0%} success in {record.runs:.0f} runs"
    if not record.priced_runs:
        return f"{success}, unpriced"
    return f"{success}, at {dollars(record.total_cost / record.priced_runs)} a run"
