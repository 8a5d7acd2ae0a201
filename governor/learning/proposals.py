"""Proposing a change to a profile, and applying it. Only owners see and decide proposals."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces.access import Actor, Right, writing
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Audience, Decision, Status
from governor.inbox.services import decision_raise
from governor.learning import selection, statistics
from governor.learning.freezing import DRIFT, freeze_lift, freeze_of
from governor.learning.models import Rollout
from governor.learning.rollouts import services as rollouts
from profiles.access.impact import Impact, impact_of
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.models import SETTINGS, VERSIONED, Profile
from profiles.selectors import get_profile
from profiles.services.editing import profile_create, profile_update
from profiles.settings_diff import settings_diff

ALLOWLIST = "capability_allowlist"


def propose_remedies(profile: Profile, finding: Mapping[str, Any]) -> None:
    """After a drift: go back to the last good version, or leave the model that drifted."""
    if values := _last_good_values(profile, number := finding["last_good_version"]):
        propose(profile, f"go back to version {number}", values, subject=DRIFT, evidence=finding)
    if other := _other_models(profile, finding["model"]):
        if profile.model_policy == ModelPolicy.AUTO:
            title, values = f"stop using {finding['model']}", {"candidate_models": other}
        else:
            title = f"switch to {other[0]}"
            values = {"model_policy": ModelPolicy.FIXED.value, "fixed_model": other[0]}
        propose(profile, title, values, subject=DRIFT, evidence=finding)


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
        ProfileProposal,
        f"{profile}: {title}",
        workspace=profile.workspace,
        profile=profile,
        audience=Audience.OWNERS,
        subject=subject,
        payload=payload,
    )


def proposal_try(actor: Actor, profile: Profile, decision_id: int, percent: int) -> Rollout:
    """Tries it on a share of runs. It stays in the inbox meanwhile."""
    with writing(actor, Right.OWN):
        pending = profile.decisions.pending().filter(kind=ProfileProposal.name)
        if (proposal := pending.filter(pk=decision_id).first()) is None:
            raise NotFound("There is no such pending proposal.")
        if obstacle := ProfileProposal().obstacle(proposal):
            raise Conflict(obstacle)
        values = proposal.payload["values"]
        return rollouts.rollout_start(actor, profile, values, percent, origin=proposal)


class ProfileProposal(Kind):
    name, label = "profile_proposal", "Profile proposal"
    right = Right.OWN
    is_proposal = True

    def details(self, decision: Decision) -> dict[str, Any]:
        payload, profile = decision.payload, decision.profile
        impact = None
        if profile and decision.status == Status.PENDING and "unused" in payload["evidence"]:
            # Worked out again, because a grant may have come into use since.
            impact = impact_of_keeping(profile, payload["values"][ALLOWLIST])
        return {
            "impact": impact,
            "evidence": payload["evidence"],
            "changes": settings_diff(payload["before"], payload["values"]),
            "is_outdated": bool(self.obstacle(decision)),
        }

    def obstacle(self, decision: Decision) -> str:
        profile, version = decision.profile, decision.payload["version"]
        if profile is None:
            return "The profile has been deleted. Reject this proposal."
        if profile.version != version:
            return (
                f"This was proposed for version {version}, and “{profile}” is now at "
                f"{profile.version}. It would overwrite newer edits, so it can only be rejected."
            )
        return ""

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if not answer.approves:
            rollouts.follow_rejection(actor, decision)
            return
        profile = get_profile(actor, pk=decision.profile_id)
        values, note = decision.payload["values"], f"Proposal {decision.pk}"
        if profile.built_in:  # It cannot be edited, so a copy with the change replaces it.
            profile_create(actor, profile.values(SETTINGS) | values, note=note)
        else:
            profile_update(actor, profile, values, note=note)
        if decision.subject == DRIFT and freeze_of(profile):
            freeze_lift(actor, profile)


def impact_of_keeping(profile: Profile, allowlist: list[str]) -> Impact:
    draft = copy(profile)
    draft.capability_allowlist = allowlist
    return impact_of(profile, draft)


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
