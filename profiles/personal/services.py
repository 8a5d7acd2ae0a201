"""Making, changing and deleting a person's own profiles."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import Conflict
from agentsettings.common.text import derive_slug
from agentsettings.common.validation import require_storable_fields
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from profiles.access.runnable import obstacle_to
from profiles.cleaning import canonical
from profiles.models import PERSONAL_PREFIX, PersonalProfile, Profile
from profiles.overlays.rules import PERSONAL_FIELDS, require_usable_model, validated
from profiles.selectors import get_personal_profile, get_profile, personal_profiles_of

MOST_PER_PERSON = 20
# Its own columns, each with the setting of a shared profile that is tidied in the same way.
COLUMNS = {"name": "name", "slug": "slug", "color": "color", "prompt": "instructions"}


class PersonalProfileAction(audit.Action):
    CREATED = "personal_profile.created", "made a personal profile from"
    UPDATED = "personal_profile.updated", "changed a personal profile made from"
    DELETED = "personal_profile.deleted", "deleted a personal profile made from"


def settings_of(personal: PersonalProfile) -> dict[str, Any]:
    """In the shape that creating and updating take."""
    return {**{name: getattr(personal, name) for name in COLUMNS}, **personal.values}


def require_can_make(actor: Actor, profile: Profile) -> None:
    if reason := obstacle_to(profile, actor.user):
        raise Conflict(f"You cannot make a profile from “{profile}”, because {reason}.")
    if personal_profiles_of(actor).count() >= MOST_PER_PERSON:
        raise Conflict(
            f"You have {MOST_PER_PERSON} profiles of your own, the limit. Delete one first."
        )


def personal_profile_create(
    actor: Actor, based_on: Profile, values: Mapping[str, Any], *, png: bytes | None = None
) -> PersonalProfile:
    """`png` comes from `avatars.reencode`."""
    with writing(actor, Right.RUN):
        profile = get_profile(actor, pk=based_on.pk)
        require_can_make(actor, profile)
        personal = PersonalProfile(
            workspace=actor.workspace, person=actor.user, based_on=profile, color=profile.color
        )
        _save(actor, personal, values, png, PersonalProfileAction.CREATED)
    return personal


def personal_profile_update(
    actor: Actor,
    personal: PersonalProfile,
    values: Mapping[str, Any],
    *,
    png: bytes | None = None,
    remove_image: bool = False,
) -> PersonalProfile:
    """Changes only what `values` names. None goes back to the shared profile's value."""
    with writing(actor, Right.RUN):
        personal = get_personal_profile(actor, pk=personal.pk)
        kept = None if remove_image else personal.png
        _save(actor, personal, values, png or kept, PersonalProfileAction.UPDATED)
    return personal


def personal_profile_delete(actor: Actor, personal: PersonalProfile) -> None:
    """Its unfinished runs are refused from their next call. See `Run.lost_its_personal_profile`."""
    with writing(actor, Right.RUN):
        personal = get_personal_profile(actor, pk=personal.pk)
        _record(actor, PersonalProfileAction.DELETED, personal.based_on, [])
        personal.delete()


def _save(
    actor: Actor,
    personal: PersonalProfile,
    values: Mapping[str, Any],
    png: bytes | memoryview | None,
    action: PersonalProfileAction,
) -> None:
    before = _contents(personal)
    for name in COLUMNS.keys() & values.keys():
        setattr(personal, name, canonical(COLUMNS[name], values[name]))
    layer = {name: value for name, value in values.items() if name not in COLUMNS}
    personal.values, personal.png = validated(personal.values | layer, PERSONAL_FIELDS), png
    require_storable_fields(personal)
    require_usable_model(personal.based_on, before, personal.values)

    others = personal_profiles_of(actor).exclude(pk=personal.pk)
    taken = set(others.values_list("slug", flat=True))
    personal.slug = personal.slug.removeprefix(PERSONAL_PREFIX) or derive_slug(
        personal.name, fallback="profile", taken=taken.__contains__
    )
    if personal.slug in taken:
        raise ValidationError({"slug": "Another of your profiles has this slug."})
    personal.clean_fields(exclude=["png"])

    after = _contents(personal)
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        personal.save()
        _record(actor, action, personal.based_on, changed)


def _contents(personal: PersonalProfile) -> dict[str, Any]:
    return settings_of(personal) | {"image": personal.png and bytes(personal.png)}


def _record(
    actor: Actor, action: PersonalProfileAction, profile: Profile, fields: list[str]
) -> None:
    """Admins read the log, so it has neither the name nor any value."""
    detail = {"fields": fields} if fields else {}
    audit.record(actor, action, profile.slug, detail, profile_id=profile.pk)
