"""What hangs off a run: its files, its delegated tasks, its judgements and its screenshots."""

from django.db import models

from governor.runs.models.runs import Run
from profiles.access.run_files import MAX_PATH_LENGTH
from profiles.choices import FileRoot


class RunFile(models.Model):
    """Those in `persist` belong to the first run of their thread."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="+", db_index=False)
    root = models.CharField(max_length=16, choices=FileRoot)
    name = models.CharField(max_length=MAX_PATH_LENGTH)
    content = models.TextField(blank=True)
    size = models.IntegerField(help_text="In bytes of UTF-8.")

    class Meta:
        ordering = ["root", "name"]
        constraints = [
            models.UniqueConstraint(fields=["run", "root", "name"], name="unique_run_file")
        ]

    def __str__(self) -> str:
        return f"{self.root}/{self.name}"


class Closure(models.Model):
    """The run has said that it is done with its files."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True, related_name="+")
    claims = models.IntegerField(help_text="How many it had had. The next one reopens its files.")

    def __str__(self) -> str:
        return f"closure of run {self.pk}"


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


class Judgement(models.Model):
    judge = models.OneToOneField(Run, on_delete=models.CASCADE, related_name="judgement")
    subject = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="judgements")
    kind = models.CharField(max_length=32, help_text="Chooses the handler that gets the score.")
    score = models.FloatField(null=True, help_text="From 0 to 1, once the judge has given it.")
    reason = models.TextField(blank=True, help_text="Why this score, or why there is none.")

    def __str__(self) -> str:
        return f"judgement of run {self.subject_id}"


class Exhibit(models.Model):
    """One piece of evidence. It is kept only until its judge ends."""

    judgement = models.ForeignKey(Judgement, on_delete=models.CASCADE, related_name="evidence")
    text = models.TextField()
    jpeg = models.BinaryField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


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
