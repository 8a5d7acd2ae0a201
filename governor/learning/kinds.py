from typing import Any

from agentsettings.workspaces.access import Actor, Right
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision, Status
from governor.learning.freezing import freeze_lift, freeze_of
from governor.learning.golden.summaries import comparison
from governor.learning.least_privilege import ALLOWLIST, impact_of_keeping
from governor.learning.proposals import DRIFT, KIND
from profiles.models import SETTINGS
from profiles.selectors import get_profile
from profiles.services.editing import profile_create, profile_update
from profiles.settings_diff import settings_diff


class ProfileProposal(Kind):
    name, label = KIND, "Profile proposal"
    right = Right.OWN
    is_proposal = True

    def details(self, decision: Decision) -> dict[str, Any]:
        payload, profile = decision.payload, decision.profile
        impact = None
        if profile and decision.status == Status.PENDING and "unused" in payload["evidence"]:
            # Worked out again, because a grant may have come into use since.
            impact = impact_of_keeping(profile, payload["values"][ALLOWLIST])
        return {
            "comparison": comparison(decision),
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
            return
        profile = get_profile(actor, pk=decision.profile_id)
        values, note = decision.payload["values"], f"Proposal {decision.pk}"
        if profile.built_in:  # It cannot be edited, so the workspace's own takes its place.
            profile_create(actor, profile.values(SETTINGS) | values, note=note)
        else:
            profile_update(actor, profile, values, note=note)
        if decision.subject == DRIFT and freeze_of(profile):
            freeze_lift(actor, profile)
