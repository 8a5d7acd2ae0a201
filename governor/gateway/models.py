"""What has been spent of each budget."""

from django.db import models

from agentsettings.workspaces.models import Workspace
from governor.runs.models import Run


class ReadWindow(models.Model):
    """A run's read-tier calls in its current minute."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    minute = models.BigIntegerField(help_text="Minutes since the epoch.")
    calls = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.calls} reads by run {self.run_id}"


class Charge(models.Model):
    """One call to a tier that writes."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, on_delete=models.CASCADE)
    profile_id = models.BigIntegerField(null=True)
    tier = models.CharField(max_length=16)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["workspace", "tier", "created_at"], name="recent_charges")]

    def __str__(self) -> str:
        return f"{self.tier} call by run {self.run_id}"
