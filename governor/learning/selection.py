"""Which model an Auto profile runs when the task names none, and how each has done."""

import math
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from agentsettings.common.characters import dollars
from governor.learning import lending, statistics
from governor.learning.models import Arm, Watch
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
    borrowed_runs: int
    """How many runs the evidence from other profiles counts as. No other figure includes them."""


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
        reason = f"The incumbent, not an experiment: {_summary(records[best])}.{_sources(records)}"
        return Choice(best, reason, [] if frozen else [model for model in records if model != best])
    consulted = lending.for_experiment(records, random)
    model = statistics.choose(consulted, profile.success_value_usd, random)
    record = records[model]
    role = "The best value so far" if model == best and record.is_tried else "Being tried out"
    reason = f"{role} among {len(records)} candidates: {_summary(record)}.{_sources(consulted)}"
    return Choice(model, reason)


def records_of(profile: Profile, agent: str) -> dict[str, statistics.Record]:
    """Each candidate's own totals, and what the workspace's other profiles lend it."""
    catalog = Catalog(profile.workspace)
    candidates = _candidates(profile, agent, catalog)
    arms = {arm.model: arm for arm in profile.arms.filter(agent=agent, model__in=candidates)}

    def record(model: str) -> statistics.Record:
        price = catalog.price(agent, model)
        list_cost = float(price.of_total(*TYPICAL_RUN)) if price else None
        return _record(arms.get(model, Arm()), list_cost)

    own = {model: record(model) for model in candidates}
    return lending.borrow(own, _records_of_others(profile, agent, candidates))


def standings_of(profile: Profile) -> list[Standing]:
    """Every candidate, tried or not, and every other model that has an outcome."""
    catalog, roles = Catalog(profile.workspace), _roles(profile)
    records = {key: statistics.Record() for key in roles} | {
        (arm.agent, arm.model): _record(arm) for arm in profile.arms.all()
    }
    if profile.model_policy == ModelPolicy.AUTO:
        agent = profile.default_agent
        records |= {(agent, model): each for model, each in records_of(profile, agent).items()}

    def standing(agent: str, model: str, record: statistics.Record) -> Standing:
        is_retired = catalog.is_retired(agent, model)
        role = "retired" if is_retired else roles.get((agent, model), "not_a_candidate")
        success = rate(round(record.successes), round(record.runs))
        cost = record.total_cost / record.priced_runs if record.priced_runs else None
        net = None
        if success and cost is not None:
            net = success.value * profile.success_value_usd - cost
        borrowed = math.ceil(record.loan.runs)
        return Standing(agent, model, role, round(record.runs), success, cost, net, borrowed)

    rows = [standing(*key, record) for key, record in records.items()]
    return sorted(rows, key=lambda row: (ROLES.index(row.role), -row.runs, row.model))


def _candidates(profile: Profile, agent: str, catalog: Catalog) -> list[str]:
    """The profile's candidates that are not retired, or else the first few in the catalog."""
    current = [entry.model_id for entry in catalog.current(agent)]
    chosen = [model for model in profile.candidate_models if model in current]
    return chosen or current[:DEFAULT_CANDIDATES]


def _records_of_others(profile: Profile, agent: str, models: list[str]) -> list[lending.Records]:
    """The profiles that have run each model most. An index finds them, however many there are."""
    # A frozen profile's runs have gone wrong on one model, which may not be that model's fault.
    able = Arm.objects.filter(
        lends_to=profile.workspace_id,
        agent=agent,
        profile__enabled=True,
        profile__watch__frozen_at=None,
    ).exclude(profile=profile)
    busiest = able.order_by("-runs").values_list("profile_id", flat=True)
    ids = {pk for model in models for pk in busiest.filter(model=model)[: lending.MOST_LENDERS]}
    others: dict[int, dict[str, statistics.Record]] = defaultdict(dict)
    for arm in Arm.objects.filter(profile__in=ids, agent=agent, model__in=models):
        others[arm.profile_id][arm.model] = _record(arm)
    return [others[pk] for pk in sorted(others)]


def _record(arm: Arm, list_cost: float | None = None) -> statistics.Record:
    return statistics.Record(arm.runs, arm.successes, arm.priced_runs, arm.total_cost, list_cost)


def _summary(record: statistics.Record) -> str:
    if not record.runs:
        return "no outcomes in this profile yet" if record.loan.runs else "no outcomes yet"
    success = f"{record.successes / record.runs:.0%} success in {record.runs:.0f} runs"
    if not record.priced_runs:
        return f"{success}, unpriced"
    return f"{success}, at {dollars(record.total_cost / record.priced_runs)} a run"


def _sources(records: lending.Records) -> str:
    # Members read this, so it has no names or figures. A count of lenders would give away a freeze.
    borrowed = " The choice also draws on how these models did in other profiles of this workspace."
    return borrowed if lending.has_loans(records) else ""


def _roles(profile: Profile) -> dict[tuple[str, str], str]:
    agent = profile.default_agent
    if profile.model_policy == ModelPolicy.FIXED:
        return {(agent, profile.fixed_model or ""): "fixed"}
    if profile.model_policy != ModelPolicy.AUTO:
        return {}
    records = records_of(profile, agent)
    roles = {(agent, model): "candidate" for model in records}
    best = choose_model(profile, agent, may_experiment=False)
    if best and records[best.model].is_tried:
        roles[agent, best.model] = "incumbent"
    return roles
