from django.db import models

from governor.runs.models import Run


class Moment(models.TextChoices):
    BEFORE = "before"
    AFTER = "after"


class Screenshot(models.Model):
    run = models.ForeignKey(
        Run, on_delete=models.CASCADE, related_name="screenshots", db_index=False
    )
    moment = models.CharField(max_length=8, choices=Moment)
    route = models.CharField(max_length=500)
    viewport = models.CharField(max_length=9)
    jpeg = models.BinaryField(null=True)
    problem = models.CharField(max_length=500, blank=True, help_text="Why there is no picture.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "moment", "route", "viewport"], name="unique_screenshot"
            )
        ]

    def __str__(self) -> str:
        return f"{self.route} at {self.viewport}, {self.moment} the change"
