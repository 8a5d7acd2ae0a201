from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from agentsettings.common.validation import SchemaField
from agentsettings.workspaces.models import User, Workspace
from agentsettings.workspaces.placement import GROUPS_SCHEMA
from governor.runs.models.runs import Run

# A runner calls every few seconds, whether it is idle or busy.
PRESUMED_DEAD = timedelta(seconds=60)


class RunnerToken(models.Model):
    """The workspace's. The admin who issued it has seen it, so it ends when their role does."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="runner_tokens")
    name = models.CharField(max_length=100)
    groups = SchemaField(schema=GROUPS_SCHEMA, default=list, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    issued_by = models.ForeignKey(User, on_delete=models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class RunnerQuerySet(models.QuerySet["Runner"]):
    def alive(self) -> Self:
        return self.filter(token__revoked_at=None, last_seen_at__gt=timezone.now() - PRESUMED_DEAD)


class Runner(models.Model):
    """One `agentsettings runner` process, as it describes itself."""

    token = models.ForeignKey(RunnerToken, on_delete=models.CASCADE, related_name="runners")
    key = models.UUIDField()
    name = models.CharField(max_length=100)
    groups = models.JSONField()
    agents = models.JSONField()
    isolates = models.BooleanField()
    unisolated = models.BooleanField(
        default=False, help_text="Started with --unisolated, so it takes any run without a sandbox."
    )
    last_seen_at = models.DateTimeField()

    objects = RunnerQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "key"], name="unique_runner")]

    def __str__(self) -> str:
        return f"runner {self.name}"

    @property
    def is_alive(self) -> bool:
        return timezone.now() - self.last_seen_at < PRESUMED_DEAD

    def can_take(self, agent: str, groups: Sequence[str]) -> bool:
        return agent in self.agents and set(groups) <= set(self.groups)


class Claim(models.Model):
    """A runner's turn at a run. It reports with the claim's secret, which reaches nothing else."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="claims")
    runner = models.ForeignKey(Runner, on_delete=models.CASCADE, related_name="claims")
    digest = models.CharField(max_length=64, unique=True, null=True, help_text="Null once lost.")
    first_line = models.IntegerField(help_text="Its output goes after that of earlier claims.")

    def __str__(self) -> str:
        return f"claim on run {self.run_id}"

    @property
    def user(self) -> User:
        """Whom the runner acts for."""
        return self.run.person
