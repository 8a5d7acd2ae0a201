from datetime import timedelta

from django.utils import timezone

from agentsettings.workspaces.models import Workspace

BATCH = 5000


def delete_expired_events() -> None:
    """One batch for each workspace, so that a backlog never keeps tool calls waiting."""
    for workspace in Workspace.objects.all():
        if days := workspace.audit_retention_days:
            cutoff = timezone.now() - timedelta(days=days)
            oldest = workspace.audit_events.order_by("id").values("id")[:BATCH]
            expired = workspace.audit_events.filter(id__in=oldest, created_at__lt=cutoff)
            if expired.exists():  # Even an empty DELETE takes SQLite's write lock.
                expired.delete()
