from django.db import models

from governor.runs.models import Run


class Assignment(models.Model):
    """What makes a run one task of its parent's batch."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    batch = models.IntegerField(help_text="Counts from 1 within the parent.")
    task_id = models.CharField(max_length=64)
    profile_slug = models.CharField(max_length=64)
    mutates = models.BooleanField()
    result = models.TextField(null=True, help_text="What it gave to task.return.")

    class Meta:
        ordering = ["run_id"]

    def __str__(self) -> str:
        return self.task_id
