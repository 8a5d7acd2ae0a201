from django.db import models

from governor.runs.models import Run
from profiles.choices import FileRoot
from profiles.run_files import MAX_PATH_LENGTH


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
