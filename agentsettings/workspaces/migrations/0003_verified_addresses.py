from typing import Any

from django.db import migrations, models
from django.utils import timezone


def mark_verified(apps: Any, schema_editor: Any) -> None:
    """Nothing recorded how any other account came by its address."""
    vouched_for = models.Q(sso_issuer__isnull=False) | models.Q(is_staff=True)
    apps.get_model("workspaces", "User").objects.filter(vouched_for).update(email_verified=True)


def end_orphaned_invitations(apps: Any, schema_editor: Any) -> None:
    """They would work again if their sender got the role back."""
    now = timezone.now()
    invitations = apps.get_model("workspaces", "Invitation").objects
    for invitation in invitations.filter(ended_at=None, expires_at__gt=now):
        roles = ["owner"] if invitation.role == "owner" else ["owner", "admin"]
        allowed = invitation.workspace.memberships.filter(permission__codename__in=roles)
        if not allowed.filter(user=invitation.invited_by).exists():
            invitations.filter(pk=invitation.pk).update(ended_at=now)


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0002_cache_table"),
    ]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="mailed",
            field=models.BooleanField(
                default=False,
                help_text="Its link went only to the address, so using it proves that.",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="email_verified",
            field=models.BooleanField(
                default=False,
                help_text="Mail, single sign-on or the server's operator has vouched for the address.",
            ),
        ),
        migrations.AlterField(
            model_name="workspace",
            name="autonomy_level",
            field=models.CharField(
                choices=[
                    ("observe", "Observe"),
                    ("supervised", "Supervised"),
                    ("trusted", "Trusted"),
                    ("autonomous", "Autonomous"),
                ],
                default="trusted",
                max_length=16,
            ),
        ),
        migrations.RunPython(mark_verified, migrations.RunPython.noop),
        migrations.RunPython(end_orphaned_invitations, migrations.RunPython.noop),
    ]
