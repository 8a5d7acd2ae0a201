from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.models import Project, User, Workspace
from capabilities.ranking import terms_of

MAX_MEMORY_LENGTH = 4_000


class MemoryScope(models.TextChoices):
    WORKSPACE = "workspace"
    PROJECT = "project"
    PERSONAL = "personal"


class MemoryKind(models.TextChoices):
    SEMANTIC = "semantic"
    EPISODIC = "episodic"
    PROCEDURAL = "procedural"


class Memory(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="memories")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    scope = models.CharField(
        max_length=16, choices=MemoryScope, default=MemoryScope.WORKSPACE.value
    )
    project = models.ForeignKey(
        Project, on_delete=models.CASCADE, null=True, blank=True, related_name="memories"
    )
    owner = models.ForeignKey(
        User, on_delete=models.CASCADE, null=True, blank=True, related_name="+"
    )
    kind = models.CharField(max_length=16, choices=MemoryKind, default=MemoryKind.SEMANTIC.value)
    content = models.CharField(max_length=MAX_MEMORY_LENGTH)
    terms = models.TextField(blank=True, editable=False, help_text="What searches match.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-updated_at", "-id"]
        verbose_name_plural = "memories"
        # Names are unique per person, or "this name is taken" would reveal a personal memory.
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "name"], condition=Q(owner=None), name="unique_shared_memory"
            ),
            models.UniqueConstraint(
                fields=["workspace", "owner", "name"], name="unique_personal_memory"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.terms = " ".join(terms_of(f"{self.name} {self.content}"))
        super().save(*args, **kwargs)

    @property
    def is_personal(self) -> bool:
        return self.scope == MemoryScope.PERSONAL

    def clean(self) -> None:
        if self.scope == MemoryScope.PROJECT and self.project is None:
            raise ValidationError({"project": "A project memory needs a project."})
        if self.scope != MemoryScope.PROJECT and self.project is not None:
            raise ValidationError({"project": "Only a project memory has a project."})
