from django.db import models

from governor.runs.models import Run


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
