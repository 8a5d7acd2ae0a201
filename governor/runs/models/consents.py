from django.db import models

from governor.runs.models.runs import Run


class Consent(models.Model):
    """A person let an MCP client in through OAuth. It lasts exactly as long as its run."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    client_id = models.TextField()
    client_name = models.CharField(max_length=100, help_text="As the client gave it.")
    redirect_uri = models.TextField(help_text="Where its code was sent.")
    code_challenge = models.CharField(max_length=43)

    def __str__(self) -> str:
        return f"consent for run {self.run_id}"


class TokenKind(models.TextChoices):
    CODE = "code"
    ACCESS = "access"
    REFRESH = "refresh"


class ConsentToken(models.Model):
    consent = models.ForeignKey(Consent, on_delete=models.CASCADE, related_name="tokens")
    kind = models.CharField(max_length=8, choices=TokenKind)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(db_index=True)
    spent_at = models.DateTimeField(null=True, help_text="It is kept, to notice a second use.")

    def __str__(self) -> str:
        return f"{self.kind} token of run {self.consent_id}"
