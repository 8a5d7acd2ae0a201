"""Proposals to change a profile. Only its workspace's owners see and decide them."""

from collections.abc import Mapping
from typing import Any

from governor.inbox.kinds import KINDS
from governor.inbox.models import Audience, Decision
from governor.inbox.services import decision_raise
from governor.learning import selection, statistics
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.models import VERSIONED, Profile

KIND = "profile_proposal"
DRIFT = "drift"


def propose(
    profile: Profile,
    title: str,
    values: Mapping[str, Any],
    *,
    subject: str,
    evidence: Mapping[str, Any],
) -> Decision:
    """`evidence` has at least a `summary`."""
    payload = {
        "version": profile.version,
        "before": profile.values(values),
        "values": values,
        "evidence": evidence,
    }
    return decision_raise(
        type(KINDS[KIND]),
        f"{profile}: {title}",
        workspace=profile.workspace,
        profile=profile,
        audience=Audience.OWNERS,
        subject=subject,
        payload=payload,
    )


def propose_remedies(profile: Profile, finding: Mapping[str, Any]) -> None:
    if values := _last_good_values(profile, number := finding["last_good_version"]):
        propose(profile, f"go back to version {number}", values, subject=DRIFT, evidence=finding)
    if other := _other_models(profile, finding["model"]):
        if profile.model_policy == ModelPolicy.AUTO:
            title, values = f"stop using {finding['model']}", {"candidate_models": other}
        else:
            title = f"switch to {other[0]}"
            values = {"model_policy": ModelPolicy.FIXED.value, "fixed_model": other[0]}
        propose(profile, title, values, subject=DRIFT, evidence=finding)


def _last_good_values(profile: Profile, number: int | None) -> dict[str, Any]:
    version = profile.versions.filter(number=number).first() if number else None
    snapshot = version.snapshot if version else {}
    return {
        n: snapshot[n] for n in VERSIONED if n in snapshot and snapshot[n] != getattr(profile, n)
    }


def _other_models(profile: Profile, drifted: str) -> list[str]:
    """The other candidates, best first, else the first other model in the catalog."""
    records = selection.records_of(profile, profile.default_agent)
    values = statistics.net_values(records, profile.success_value_usd)
    others = sorted(values.keys() - {drifted}, key=lambda model: (-values[model], model))
    current = [
        entry.model_id for entry in Catalog(profile.workspace).current(profile.default_agent)
    ]
    return others or [model for model in current if model != drifted][:1]
