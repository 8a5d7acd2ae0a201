"""Which model an Auto profile runs when the task names none, and how each has done."""

from dataclasses import dataclass
from random import Random

from agentsettings.common.characters import dollars
from governor.learning import statistics
from governor.learning.models import Watch
from governor.learning.statistics import Rate, rate
from governor.runs.above import Choice
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.models import Profile

DEFAULT_CANDIDATES = 3
# The input, output and cached tokens that price a model until one of its runs reports a cost.
TYPICAL_RUN = (400_000, 8_000, 340_000)

# What a model can be to a profile, in the order that the Governor view lists them.
ROLES = ("incumbent", "fixed", "candidate", "not_a_candidate", "retired")

random = Random()


@dataclass(frozen=True)
class Standing:
    agent: str
    model: str
    role: str
    runs: int
    success: Rate | None
    mean_cost: float | None
    net_value: float | None


def choose_model(profile: Profile, agent: str, *, may_experiment: bool) -> Choice | None:
    records = records_of(profile, agent)
    if not records:
        return None
    frozen = Watch.objects.filter(profile=profile).exclude(frozen_at=None).first()
    if frozen and frozen.frozen_model in records:
        # Only owners may know of a freeze, so the reason does not mention it.
        return Choice(frozen.frozen_model, "The incumbent, which is being kept for now.")
    best = statistics.incumbent(records, profile.success_value_usd)
    if frozen or not may_experiment:
        reason = f"The incumbent, not an experiment: {_summary(records[best])}."
        return Choice(best, reason, [] if frozen else [model for model in records if model != best])
    model = statistics.choose(records, profile.success_value_usd, random)
    role = "The best value so far" if model == best and records[model].runs else "Being tried out"
    return Choice(model, f"{role} among {len(records)} candidates: {_summary(records[model])}.")


def records_of(profile: Profile, agent: str) -> dict[str, statistics.Record]:
    catalog = Catalog(profile.workspace)
    candidates = _candidates(profile, agent, catalog)
    arms = {arm.model: arm for arm in profile.arms.filter(agent=agent, model__in=candidates)}

    def record(model: str) -> statistics.Record:
        price = catalog.price(agent, model)
        list_cost = float(price.of_total(*TYPICAL_RUN)) if price else None
        if arm := arms.get(model):
            return statistics.Record(
                arm.runs, arm.successes, arm.priced_runs, arm.total_cost, list_cost
            )
        return statistics.Record(list_cost=list_cost)

    return {model: record(model) for model in candidates}


def standings_of(profile: Profile) -> list[Standing]:
    """Every candidate, tried or not, and every other model that has an outcome."""
    catalog, roles = Catalog(profile.workspace), _roles(profile)
    records = {key: statistics.Record() for key in roles} | {
        (arm.agent, arm.model): statistics.Record(
            arm.runs, arm.successes, arm.priced_runs, arm.total_cost
        )
        for arm in profile.arms.all()
    }

    def standing(agent: str, model: str, record: statistics.Record) -> Standing:
        is_retired = catalog.is_retired(agent, model)
        role = "retired" if is_retired else roles.get((agent, model), "not_a_candidate")
        success = rate(round(record.successes), round(record.runs))
        cost = record.total_cost / record.priced_runs if record.priced_runs else None
        net = None
        if success and cost is not None:
            net = success.value * profile.success_value_usd - cost
        return Standing(agent, model, role, round(record.runs), success, cost, net)

    rows = [standing(*key, record) for key, record in records.items()]
    return sorted(rows, key=lambda row: (ROLES.index(row.role), -row.runs, row.model))


def _candidates(profile: Profile, agent: str, catalog: Catalog) -> list[str]:
    """The profile's candidates that are not retired, or else the first few in the catalog."""
    current = [entry.model_id for entry in catalog.current(agent)]
    chosen = [model for model in profile.candidate_models if model in current]
    return chosen or current[:DEFAULT_CANDIDATES]


def _summary(record: statistics.Record) -> str:
    if not record.runs:
        return "no outcomes yet"
    success = f"{record.successes / record.runs:.0%} success in {record.runs:.0f} runs"
    if not record.priced_runs:
        return f"{success}, unpriced"
    return f"{success}, at {dollars(record.total_cost / record.priced_runs)} a run"


def _roles(profile: Profile) -> dict[tuple[str, str], str]:
    agent = profile.default_agent
    if profile.model_policy == ModelPolicy.FIXED:
        return {(agent, profile.fixed_model or ""): "fixed"}
    if profile.model_policy != ModelPolicy.AUTO:
        return {}
    records = records_of(profile, agent)
    roles = {(agent, model): "candidate" for model in records}
    best = choose_model(profile, agent, may_experiment=False)
    if best and records[best.model].runs:
        roles[agent, best.model] = "incumbent"
    return roles
