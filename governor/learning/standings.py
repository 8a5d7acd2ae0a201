"""How each model has done under a profile, from its running totals."""

from dataclasses import dataclass

from governor.learning import selection
from governor.learning.statistics import bandit
from governor.learning.statistics.intervals import Rate, rate
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.models import Profile

ROLES = ("incumbent", "fixed", "candidate", "not_a_candidate", "retired")


@dataclass(frozen=True)
class Standing:
    agent: str
    model: str
    role: str
    runs: int
    success: Rate | None
    mean_cost: float | None
    net_value: float | None


def standings_of(profile: Profile) -> list[Standing]:
    """Every candidate, tried or not, and every other model that has an outcome."""
    catalog, roles = Catalog(profile.workspace), _roles(profile)
    records = {key: bandit.Record() for key in roles} | {
        (arm.agent, arm.model): bandit.Record(
            arm.runs, arm.successes, arm.priced_runs, arm.total_cost
        )
        for arm in profile.arms.all()
    }

    def standing(agent: str, model: str, record: bandit.Record) -> Standing:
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


def _roles(profile: Profile) -> dict[tuple[str, str], str]:
    agent = profile.default_agent
    if profile.model_policy == ModelPolicy.FIXED:
        return {(agent, profile.fixed_model or ""): "fixed"}
    if profile.model_policy != ModelPolicy.AUTO:
        return {}
    records = selection.records_of(profile, agent)
    roles = {(agent, model): "candidate" for model in records}
    best = selection.choose_model(profile, agent, may_experiment=False)
    if best and records[best.model].runs:
        roles[agent, best.model] = "incumbent"
    return roles
