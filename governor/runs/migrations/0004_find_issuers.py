"""Reads who issued each runner token from the audit log, and revokes those of former admins."""

from typing import Any

from django.db import migrations
from django.utils import timezone


def find_issuers(apps: Any, schema_editor: Any) -> None:
    users = apps.get_model("workspaces", "User").objects
    for token in apps.get_model("runs", "RunnerToken").objects.all():
        events = token.workspace.audit_events
        issues = events.filter(
            action="runner_token.issued", target=token.name, created_at__gte=token.created_at
        )
        issue = issues.order_by("created_at").first()
        # The log may have been pruned up to a later token of the same name.
        if issue is None or (issue.created_at - token.created_at).total_seconds() > 60:
            continue
        token.issued_by = users.filter(email=issue.actor).first()
        admins = token.workspace.memberships.filter(permission__codename__in=["admin", "owner"])
        has_gone = token.issued_by and not admins.filter(user=token.issued_by).exists()
        if has_gone and token.revoked_at is None:
            token.revoked_at = timezone.now()
            events.create(
                actor="system",
                action="runner_token.revoked",
                target=token.name,
                detail={"reason": f"{issue.actor} issued it, and is no longer an admin."},
            )
        token.save()


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_origins_and_issuers")]

    operations = [migrations.RunPython(find_issuers, migrations.RunPython.noop)]
