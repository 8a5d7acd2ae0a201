from django.db import models


class Submission(models.Model):
    """A form that a browser has just sent. `repeats` keeps it for a few minutes."""

    key = models.CharField(max_length=64, primary_key=True)
    reply = models.TextField(blank=True, help_text="Encrypted. Empty while the view is at work.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.key
