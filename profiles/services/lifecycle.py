"""Promoting and deleting profiles."""

from agentsettings.common.errors import Blocked, Conflict
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.models import Avatar, Original, Profile
from profiles.rules.services import rules_delete_with
from profiles.selectors import RequiresConfiguration, default_profile, get_profile
from profiles.services.built_ins import BUILT_INS, reset_to_built_in
from profiles.services.editing import profile_update
from profiles.services.records import ProfileAction


def profile_promote(actor: Actor, profile: Profile) -> Profile:
    with writing(actor, Right.MANAGE):
        profile = get_profile(actor, pk=profile.pk)
        if profile.is_workspace_default:
            return profile
        if not profile.enabled:
            raise Conflict("A disabled profile cannot be the workspace default. Enable it first.")
        if profile.subagent_only:
            raise Conflict("A subagent-only profile cannot be the workspace default.")
        if profile.unmapped_model:
            raise RequiresConfiguration(profile)

        previous = default_profile(actor.workspace)
        actor.workspace.profiles.filter(is_workspace_default=True).update(
            is_workspace_default=False
        )
        profile.is_workspace_default = True
        profile.save(update_fields=["is_workspace_default"])
        changes = audit.changes({"default": previous and previous.slug}, {"default": profile.slug})
        audit.record(actor, ProfileAction.PROMOTED, profile.slug, changes, profile_id=profile.pk)
    return profile


def profile_demote(actor: Actor, profile: Profile) -> None:
    """If it is the default, the workspace is left with none, as a new one is."""
    with writing(actor, Right.MANAGE):
        as_default = actor.workspace.profiles.filter(pk=profile.pk, is_workspace_default=True)
        if as_default.update(is_workspace_default=False):
            audit.record(actor, ProfileAction.DEMOTED, profile.slug, profile_id=profile.pk)


def promote_coder(actor: Actor) -> Profile:
    return profile_promote(actor, get_profile(actor, slug="coder"))


def profile_blockers(profile: Profile) -> list[str]:
    if profile.built_in:
        return ["it is built in (save your own copy to change or disable it)"]
    blockers = above.contents.pins_of_profile(profile)
    if profile.is_workspace_default:
        blockers.insert(0, "it is the workspace default (set another one first)")
    return blockers


def profile_delete(actor: Actor, profile: Profile) -> None:
    with writing(actor, Right.MANAGE):
        profile = get_profile(actor, pk=profile.pk)
        if blockers := profile_blockers(profile):
            raise Blocked(f"“{profile}” cannot be deleted", blockers)
        above.contents.forget_profile(profile)
        if profile.slug in BUILT_INS:
            profile_reset(actor, profile)
        else:
            audit.record(actor, ProfileAction.DELETED, profile.slug, profile_id=profile.pk)
            rules_delete_with(actor, profile)
            profile.delete()
            _forget_caller(actor, profile.slug)


def profile_reset(actor: Actor, profile: Profile) -> Profile:
    """Brings back the built-in that it replaced. The row stays, with all that points at it."""
    with writing(actor, Right.MANAGE):
        profile = get_profile(actor, pk=profile.pk)
        if profile.slug not in BUILT_INS:
            raise Conflict(f"There is no built-in profile “{profile.slug}”.")
        if not profile.built_in:
            audit.record(actor, ProfileAction.DELETED, profile.slug, profile_id=profile.pk)
            profile.chosen_people.all().delete()
            profile.chosen_teams.all().delete()
            Avatar.objects.filter(profile=profile).delete()
            Original.objects.filter(profile=profile).delete()
            reset_to_built_in(profile)
    return profile


def _forget_caller(actor: Actor, slug: str) -> None:
    """Otherwise a new profile with the deleted one's slug would inherit its right to delegate."""
    own = actor.workspace.profiles.filter(built_in=False)
    for other in own.only("allowed_callers"):
        if slug in (other.allowed_callers or ()):
            rest = [caller for caller in other.allowed_callers if caller != slug]
            profile_update(actor, other, {"allowed_callers": rest}, note=f"{slug} was deleted")
