from dataclasses import asdict

from django.db import models

from governor.learning.statistics.drift import Baseline, Detector, Sum
from governor.runs.models import Run
from profiles.models import Profile


class Observation(models.Model):
    """One outcome that counts as evidence."""

    profile = models.ForeignKey(
        Profile, on_delete=models.CASCADE, related_name="observations", db_index=False
    )
    run = models.OneToOneField(Run, on_delete=models.SET_NULL, null=True)
    version = models.PositiveIntegerField()
    agent = models.CharField(max_length=16)
    model = models.CharField(max_length=200, blank=True, help_text="Empty is the CLI's default.")
    success = models.BooleanField()
    cost = models.FloatField(null=True)
    watched = models.BooleanField(default=False, help_text="It fed the drift test.")
    signal = models.CharField(max_length=8, blank=True, help_text="The drift that it set off.")
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["profile", "-id"], name="observations_by_profile")]

    def __str__(self) -> str:
        return f"{'Success' if self.success else 'Failure'} of {self.model}"


class Arm(models.Model):
    """A model's running totals under a profile, so that choosing never reads the history."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="arms")
    agent = models.CharField(max_length=16)
    model = models.CharField(max_length=200, blank=True)
    runs = models.FloatField(default=0, help_text="A weight: lifting a freeze scales it down.")
    successes = models.FloatField(default=0)
    priced_runs = models.FloatField(default=0)
    total_cost = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["profile", "agent", "model"], name="unique_arm")
        ]

    def __str__(self) -> str:
        return self.model


class Watch(models.Model):
    """A profile's drift test, and its freeze."""

    profile = models.OneToOneField(
        Profile, on_delete=models.CASCADE, primary_key=True, related_name="watch"
    )
    state = models.JSONField(default=dict)
    frozen_at = models.DateTimeField(null=True)
    frozen_model = models.CharField(max_length=200, blank=True)
    finding = models.JSONField(default=dict, help_text="The evidence that froze it.")

    def __str__(self) -> str:
        return f"Watch on {self.profile}"

    @property
    def detector(self) -> Detector:
        """A state that cannot be read starts the test afresh."""
        try:
            baselines = {name: Baseline(**each) for name, each in self.state["baselines"].items()}
            return Detector(baselines, Sum(**self.state["success"]), Sum(**self.state["cost"]))
        except (AttributeError, LookupError, TypeError):
            return Detector()

    @detector.setter
    def detector(self, detector: Detector) -> None:
        self.state = asdict(detector)
