from collections.abc import Collection
from typing import Any, ClassVar

from django.db import models

from agentsettings.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, User, Workspace
from governor.runs.models import Run, Source
from profiles.choices import Agent
from profiles.models import Profile

MAX_PROMPT_LENGTH = 50_000


class Trigger(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="%(class)ss")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, on_delete=models.RESTRICT, related_name="+")
    # Never set to null by a deletion, because null means the workspace default.
    profile = models.ForeignKey(
        Profile, on_delete=models.RESTRICT, null=True, blank=True, related_name="+"
    )
    agent = models.CharField(max_length=16, choices=Agent, null=True, blank=True)
    prompt = models.TextField()
    paused = models.BooleanField(default=False)

    objects: ClassVar[models.Manager[Any]] = models.Manager()
    source: ClassVar[Source]
    actions: ClassVar[Any]
    """Its audited actions: CREATED, UPDATED and DELETED."""

    class Meta:
        abstract = True
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_%(class)s_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def page(self) -> str:
        return self.workspace.url(self.source.value, self.name)

    def is_open_to(self, actor: Actor) -> bool:
        """Whether they may read its prompt and change it."""
        return actor.is_admin or actor.user.pk == self.author_id

    def update_derived(self, changed: Collection[str]) -> None:
        """Called before each save, once the changed fields are known to be valid."""


class Result(models.TextChoices):
    STARTED = "started"
    SKIPPED = "skipped"
    REFUSED = "refused"


class Occurrence(models.Model):
    """One time that a trigger went off, and what came of it."""

    result = models.CharField(max_length=8, choices=Result)
    reason = models.TextField(blank=True)
    run = models.OneToOneField(Run, on_delete=models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        ordering = ["-at", "-id"]

    def __str__(self) -> str:
        return self.result
