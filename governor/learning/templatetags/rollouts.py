"""Rollouts on the pages of profiles, which cannot import them, and of proposals."""

from django import template

from agentsettings.workspaces.access import Actor
from governor.inbox.models import Decision
from governor.learning.models import Rollout, RolloutStatus
from governor.learning.rollouts.standings import running_rollout
from governor.runs.planning.sides import TRIABLE, aspects_of
from profiles.models import VERSIONED, Profile

register = template.Library()


@register.simple_tag
def rollout_of(profile: Profile | None) -> Rollout | None:
    return running_rollout(profile) if profile and profile.pk else None


@register.simple_tag
def ids_of_profiles_rolling_out(actor: Actor) -> set[int]:
    running = Rollout.objects.filter(
        profile__workspace=actor.workspace, status=RolloutStatus.RUNNING
    )
    return set(running.values_list("profile", flat=True))


@register.filter
def subject(rollout: Rollout) -> str:
    """Such as “the prompt and the model”."""
    return " and ".join(f"the {aspect}" for aspect in aspects_of(rollout.changes))


@register.filter
def after_saving(rollout: Rollout, draft: Profile) -> RolloutStatus:
    """What `follow_save` would make of it."""
    if draft.values(VERSIONED) == rollout.profile.values(VERSIONED):
        return RolloutStatus.RUNNING if draft.enabled else RolloutStatus.ROLLED_BACK
    has_the_change = draft.values(rollout.changes) == rollout.changes
    return RolloutStatus.PROMOTED if has_the_change else RolloutStatus.ROLLED_BACK


@register.filter
def can_be_tried(proposal: Decision) -> bool:
    profile, payload = proposal.profile, proposal.payload
    is_current = profile is not None and profile.enabled and profile.version == payload["version"]
    return is_current and payload["values"].keys() <= set(TRIABLE)
