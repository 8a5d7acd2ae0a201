from profiles.models import SNAPSHOT, Profile, ProfileVersion


def write_version(profile: Profile, author: str, *, changed: list[str], note: str) -> None:
    ProfileVersion.objects.create(
        profile=profile,
        number=profile.version,
        snapshot=profile.values(SNAPSHOT),
        changed=changed,
        note=note[:200],
        author=author,
    )
