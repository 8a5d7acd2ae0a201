import hashlib
import json

from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.models import Workspace
from capabilities.tools import Tier

MAX_SCRIPT_LENGTH = 100_000
DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS = 60, 900
SCRIPT_TIERS = [(Tier.OPS.value, "Ops"), (Tier.DEPLOY.value, "Deploy")]


class Script(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="scripts")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    description = models.CharField(max_length=1_000, blank=True)
    body = models.TextField(validators=[MaxLengthValidator(MAX_SCRIPT_LENGTH)])
    tier = models.CharField(max_length=16, choices=SCRIPT_TIERS, default=Tier.OPS.value)
    destructive = models.BooleanField(default=False)
    timeout_seconds = models.PositiveIntegerField(
        default=DEFAULT_TIMEOUT_SECONDS,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_TIMEOUT_SECONDS)],
    )
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_script_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def digest(self) -> str:
        """A hash of what an approver agrees to run, so that an edit voids the approval."""
        agreed = [self.name, self.body, self.destructive]
        return hashlib.sha256(json.dumps(agreed).encode()).hexdigest()
