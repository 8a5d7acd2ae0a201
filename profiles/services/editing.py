"""Creating and changing profiles. Pages, the API, imports and proposals all call these functions.

Each checks the right, has `cleaning` validate the values, and then writes the profile, its version
and its audit row in one transaction.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Sum
from django.db.models.functions import Length
from guardian.shortcuts import assign_perm

from agentsettings.common.autonomy import Effect
from agentsettings.common.errors import Conflict
from agentsettings.common.validation import require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, members_of, writing
from agentsettings.workspaces.models import User, Workspace
from profiles import cleaning
from profiles.models import SETTINGS, VERSIONED, Avatar, Original, Profile
from profiles.rules.services import rules_copy
from profiles.selectors import StaleRevision, chosen_people_ids, chosen_team_ids, get_profile
from profiles.services import avatars
from profiles.services.built_ins import sync_built_ins
from profiles.services.records import ProfileAction, store, write_version

MAX_FOREIGN_BYTES = 256 * 1024
MAX_ORIGINAL_BYTES = 8 * 1024 * 1024
# Each profile has its own copy, and a workspace's export must still fit into an import.
MAX_ORIGINALS_BYTES = 20 * 1024 * 1024


@dataclass(frozen=True)
class Attachments:
    """What is saved with a profile but is not one of its fields. None leaves it as it is."""

    image: bytes | None = None
    chosen_people: Collection[int] | None = None
    """The ids of those who may run it."""
    foreign: Mapping[str, Any] | None = None
    chosen_teams: Collection[int] | None = None
    original: tuple[str, bytes] | None = None
    """The name and content of the card or preset that it came in."""


UNCHANGED = Attachments()


def profile_create(
    actor: Actor, values: Mapping[str, Any], *, attachments: Attachments = UNCHANGED, note: str = ""
) -> Profile:
    png = _reencoded(attachments.image)
    with writing(actor, Right.MANAGE):
        blank = Profile(workspace=actor.workspace)
        profile = cleaning.revised(blank, values, has_image=png is not None)
        foreign, changed = _bounded(attachments.foreign or {}), []
        namesake = actor.workspace.profiles.filter(built_in=True, slug=profile.slug)
        if namesake.exists():  # Asked first, as a query for a whole profile is slow to build.
            built_in = namesake.get()
            changed = _replace_built_in(built_in, profile.values(SETTINGS))
            profile = built_in
        profile.foreign = foreign
        store(profile)
        _attach(profile, png, attachments)
        write_version(profile, actor.user.email, changed=changed, note=note)
        _record(actor, ProfileAction.CREATED, profile)
    return profile


def profile_update(
    actor: Actor,
    profile: Profile,
    values: Mapping[str, Any],
    *,
    revision: int | None = None,
    attachments: Attachments = UNCHANGED,
    note: str = "",
) -> Profile:
    """Changes only the fields in `values`.

    `revision` makes the save fail if someone else saved first.
    """
    png = _reencoded(attachments.image)
    with writing(actor, Right.MANAGE):
        saved = get_profile(actor, pk=profile.pk)
        require_own(saved)
        if revision is not None and revision != saved.revision:
            raise StaleRevision(saved)
        has_image = png is not None or Avatar.objects.filter(profile=saved).exists()
        draft = cleaning.revised(saved, values, has_image=has_image)

        before, after = saved.values(SETTINGS), draft.values(SETTINGS)
        if attachments.chosen_people is not None:  # The audit log calls them runner_ids.
            before["runner_ids"] = chosen_people_ids(saved)
            after["runner_ids"] = sorted(attachments.chosen_people)
        if attachments.chosen_teams is not None:
            before["team_ids"] = chosen_team_ids(saved)
            after["team_ids"] = sorted(attachments.chosen_teams)
        if png and not Avatar.objects.filter(profile=saved, png=png).exists():
            after["avatar_image"] = "a new upload"
        if attachments.foreign is not None and attachments.foreign != saved.foreign:
            draft.foreign, after["foreign"] = _bounded(attachments.foreign), "a new import"
        if attachments.original and attachments.original != original_of(saved):
            after["original"] = "a new import"
        changes = audit.changes(before, after)
        if not changes:
            return saved

        draft.revision += 1
        if changed := [name for name in VERSIONED if name in changes["after"]]:
            draft.version += 1
            write_version(draft, actor.user.email, changed=changed, note=note)
        store(draft)
        _attach(draft, png, attachments)
        _record(actor, ProfileAction.UPDATED, draft, changes)
        if "slug" in changes["after"]:
            _follow_rename(actor, saved.slug, draft.slug)
            sync_built_ins(actor.workspace)
            _keep_restrictions(actor, saved.slug, draft)
            draft.refresh_from_db()  # Its own callers or hand-overs may have followed too.
    return draft


def profile_duplicate(actor: Actor, source: Profile) -> Profile:
    avatar = Avatar.objects.filter(profile=source).first()
    name = f"{source.name[:93]} (copy)"
    with writing(actor, Right.MANAGE):
        copy = profile_create(
            actor,
            source.values(SETTINGS) | {"name": name, "slug": ""},
            attachments=Attachments(
                bytes(avatar.png) if avatar else None,
                chosen_people_ids(source),
                source.foreign,
                chosen_team_ids(source),
            ),
            note=f"Duplicated from {source.slug} v{source.version}",
        )
        rules_copy(actor, source.rules.all(), to=copy)
    return copy


def profile_customise(actor: Actor, built_in: Profile) -> Profile:
    """Replaces a built-in with an editable copy of it."""
    return profile_create(actor, built_in.values(SETTINGS), note="Copied from the built-in")


def original_of(profile: Profile) -> tuple[str, bytes] | None:
    kept = Original.objects.filter(profile=profile).first()
    return (kept.name, bytes(kept.content)) if kept else None


def has_room_for_original(workspace: Workspace, slug: str, content: bytes) -> bool:
    others = Original.objects.filter(profile__workspace=workspace).exclude(profile__slug=slug)
    kept: int = others.aggregate(size=Sum(Length("content"), default=0))["size"]
    return kept + len(content) <= MAX_ORIGINALS_BYTES


def require_own(profile: Profile) -> None:
    if profile.built_in:
        raise Conflict(
            f"“{profile}” is built in. To replace it, save your own with the slug “{profile.slug}”."
        )


def forget_chosen_person(actor: Actor, user: User) -> None:
    """Someone who is invited back starts without the profiles they were once chosen for."""
    user.profilepermission_set.filter(content_object__workspace=actor.workspace).delete()


def _follow_rename(actor: Actor, old: str, new: str) -> None:
    """Allowed callers and hand-overs name a profile by its slug."""
    own = actor.workspace.profiles.filter(built_in=False)
    for other in own.only("allowed_callers", "actions"):
        values: dict[str, Any] = {}
        if old in (other.allowed_callers or ()):
            values["allowed_callers"] = [
                new if slug == old else slug for slug in other.allowed_callers
            ]
        if any(action.get("profile") == old for action in other.actions):
            values["actions"] = [
                action | {"profile": new} if action.get("profile") == old else action
                for action in other.actions
            ]
        if values:
            profile_update(actor, other, values, note=f"{old} was renamed to {new}")


def _keep_restrictions(actor: Actor, old_slug: str, renamed: Profile) -> None:
    """A built-in that comes back under the old slug must not be a way round that slug's rules."""
    if built_in := actor.workspace.profiles.filter(slug=old_slug).first():
        rules_copy(actor, renamed.rules.exclude(effect=Effect.ALLOW), to=built_in)


def _replace_built_in(profile: Profile, values: Mapping[str, Any]) -> list[str]:
    """Makes a built-in the workspace's own. Returns the versioned settings that this changes.

    The row stays, so its versions, runs and overlays go on pointing at it.
    """
    changed = profile.assign(values)
    if profile.is_workspace_default and (problems := dict(cleaning.problems_as_default(profile))):
        raise ValidationError(problems)
    profile.built_in = False
    profile.version += 1
    profile.revision += 1
    return changed


def _reencoded(image: bytes | None) -> bytes | None:
    try:
        return None if image is None else avatars.reencode(image)
    except ValidationError as error:
        raise ValidationError({"avatar_image": error}) from None


def _bounded(foreign: Mapping[str, Any]) -> dict[str, Any]:
    require_storable(dict(foreign))
    if len(json.dumps(dict(foreign), ensure_ascii=False).encode()) > MAX_FOREIGN_BYTES:
        raise ValidationError("The fields kept for export are over 256 KB.")
    return dict(foreign)


def _attach(profile: Profile, png: bytes | None, attachments: Attachments) -> None:
    if png:
        Avatar.objects.update_or_create(profile=profile, defaults={"png": png})
    if attachments.original:
        _keep_original(profile, *attachments.original)
    if attachments.chosen_people is not None:
        profile.chosen_people.all().delete()
        for user in members_of(profile.workspace).filter(pk__in=attachments.chosen_people):
            assign_perm("run_profile", user, profile)
    if attachments.chosen_teams is not None:
        profile.chosen_teams.all().delete()
        for team in profile.workspace.teams.filter(pk__in=attachments.chosen_teams):
            profile.chosen_teams.create(team=team)


def _keep_original(profile: Profile, name: str, content: bytes) -> None:
    if len(content) > MAX_ORIGINAL_BYTES:
        raise ValidationError("The card or preset kept for export is over 8 MB.")
    if not has_room_for_original(profile.workspace, profile.slug, content):
        raise ValidationError("The workspace's cards and presets would be over 20 MB in all.")
    Original.objects.filter(profile=profile).delete()
    original = Original(profile=profile, name=name, content=content)
    validate(original)
    original.save()


def _record(
    actor: Actor, action: ProfileAction, profile: Profile, detail: Mapping[str, Any] | None = None
) -> None:
    audit.record(
        actor, action, profile.slug, detail, profile_id=profile.pk, profile_version=profile.version
    )
