"""The ledger of spend. Money is in millionths of a dollar, since SQLite sums decimals as floats."""

from django.db import models

from agentsettings.workspaces.models import User, Workspace
from governor.runs.models.runs import Run

MAX_NAME = 200


class By(models.TextChoices):
    WORKSPACE = "workspace"
    PERSON = "person"
    TEAM = "team"
    PROJECT = "project"
    PROFILE = "profile"
    MODEL = "model"


class Counted(models.Model):
    """The columns of `governor.runs.usage.figures.Figures`."""

    runs = models.BigIntegerField(default=0)
    unpriced_runs = models.BigIntegerField(default=0)
    unreported_runs = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    unpriced_tokens = models.BigIntegerField(default=0)
    reported_micros = models.BigIntegerField(default=0)
    estimated_micros = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Spend(Counted):
    """What one run used of one model on one day.

    It holds ids and names where links would be, to outlive its project, profile and teams.
    An id of 0 is none, or one that was deleted before the run reported.
    """

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="+", db_index=False
    )
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="spend")
    day = models.DateField(help_text="In UTC.")
    model = models.CharField(max_length=MAX_NAME, blank=True)
    person = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+", db_index=False)
    project_id = models.BigIntegerField(default=0)
    project_name = models.CharField(max_length=MAX_NAME, blank=True)
    profile_id = models.BigIntegerField(default=0)
    profile_name = models.CharField(max_length=MAX_NAME, blank=True)
    teams = models.JSONField(default=dict, help_text="Their names, by id.")
    is_settled = models.BooleanField(
        default=False, help_text="An earlier runner used it, so the present one cannot correct it."
    )

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "day"], name="spend_by_day"),
            models.Index(fields=["person", "workspace", "day"], name="spend_by_person"),
        ]

    def __str__(self) -> str:
        return f"spend of run {self.run_id} on {self.day}"


class SpendTotal(Counted):
    """A running sum of the ledger for a day or a month, so that pages and caps read few rows."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="+", db_index=False
    )
    person_id = models.BigIntegerField(default=0, help_text="Whose part it is, or 0 for the whole.")
    by = models.CharField(max_length=16, choices=By, db_column="kind")
    key = models.BigIntegerField(help_text="The id of the person, team, project or profile, or 0.")
    name = models.CharField(max_length=MAX_NAME, blank=True, help_text="A rename starts a new row.")
    is_month = models.BooleanField()
    start = models.DateField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "person_id", "by", "is_month", "start", "key", "name"],
                name="unique_total",
            )
        ]

    def __str__(self) -> str:
        return f"total for {self.by} {self.name or self.key} from {self.start}"
