"""Teams, and who is in them."""

from collections.abc import Iterable

from agentsettings.workspaces.models import ClaimedGroup, User


def teams_follow_groups(user: User, groups: Iterable[str]) -> None:
    """Single sign-on has just listed the person's groups."""
    user.claimed_groups.all().delete()
    ClaimedGroup.objects.bulk_create(ClaimedGroup(user=user, name=name) for name in set(groups))
