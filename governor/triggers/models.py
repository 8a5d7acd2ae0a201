import uuid
from collections.abc import Collection
from typing import Any, ClassVar

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.timezone import now

from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.models import Project, User, Workspace
from capabilities.agents import agent_choices
from governor.runs.models import Run, Source
from governor.triggers.cron import MAX_LENGTH, in_words, next_firing, validate_cron, validate_zone
from profiles.models import Profile

MAX_SAVED_PROMPT = 50_000


class Trigger(models.Model):
    """A saved task, which is queued as a run in its author's name when something sets it off."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="%(class)ss")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    # Null if it came from a file. It then starts nothing until somebody takes it on.
    author = models.ForeignKey(
        User, on_delete=models.PROTECT, null=True, blank=True, related_name="+"
    )
    project = models.ForeignKey(Project, on_delete=models.RESTRICT, related_name="+")
    # Deleting the profile is refused: setting this to null would switch to the workspace default.
    profile = models.ForeignKey(
        Profile, on_delete=models.RESTRICT, null=True, blank=True, related_name="+"
    )
    agent = models.CharField(max_length=16, choices=agent_choices, null=True, blank=True)
    prompt = models.TextField(blank=True)
    paused = models.BooleanField(default=False)

    objects: ClassVar[models.Manager[Any]] = models.Manager()
    source: ClassVar[Source]
    actions: ClassVar[Any]
    """Its actions in the audit log: CREATED, UPDATED and DELETED."""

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

    @property
    def counts_only(self) -> bool:
        """It is an automation that counts pull requests, and starts no run."""
        return self.source == Source.AUTOMATION and not self.prompt

    def is_open_to(self, actor: Actor) -> bool:
        """Whether they may read its prompt and change it."""
        return actor.is_admin or actor.user.pk == self.author_id

    def update_derived(self, changed: Collection[str]) -> None:
        """Called before each save, once the changed fields are known to be valid."""


class Result(models.TextChoices):
    STARTED = "started"
    SKIPPED = "skipped"
    REFUSED = "refused"
    NOTED = "noted"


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


class ScheduleAction(Action):
    CREATED = "schedule.created", "created schedule"
    UPDATED = "schedule.updated", "updated schedule"
    DELETED = "schedule.deleted", "deleted schedule"
    FIRED = "schedule.fired", "pressed Run now on schedule"


class Schedule(Trigger):
    """At set times it either queues a run, or starts an evaluation of the profile it `evaluates`.

    The second kind has no name, project or prompt, and shows only on the Golden set page.
    """

    project = models.ForeignKey(  # type: ignore[assignment]
        Project, on_delete=models.RESTRICT, null=True, related_name="+"
    )
    evaluates = models.OneToOneField(
        Profile, on_delete=models.CASCADE, null=True, blank=True, related_name="+"
    )
    refusal = models.TextField(blank=True, help_text="Why it last started no evaluation.")
    cron = models.CharField(max_length=MAX_LENGTH, validators=[validate_cron])
    timezone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    next_firing_at = models.DateTimeField(
        null=True, blank=True, db_index=True, help_text="Null while it is paused."
    )

    source = Source.SCHEDULE
    actions = ScheduleAction

    class Meta(Trigger.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "name"], condition=~Q(name=""), name="unique_schedule_name"
            ),
            models.CheckConstraint(
                condition=Q(evaluates=None, project__isnull=False)
                | Q(evaluates__isnull=False, project=None, name=""),
                name="schedule_runs_or_evaluates",
            ),
        ]

    @property
    def in_words(self) -> str:
        return in_words(self.cron)

    def update_derived(self, changed: Collection[str]) -> None:
        if self.paused:
            self.next_firing_at = None
        elif {"cron", "timezone", "paused"} & set(changed):
            self.next_firing_at = next_firing(self.cron, self.timezone, now())


class Firing(Occurrence):
    schedule = models.ForeignKey(Schedule, on_delete=models.CASCADE, related_name="firings")

    class Meta(Occurrence.Meta):
        indexes = [models.Index(fields=["schedule", "-at", "-id"], name="latest_firings")]


class AutomationAction(Action):
    CREATED = "automation.created", "created automation"
    UPDATED = "automation.updated", "updated automation"
    DELETED = "automation.deleted", "deleted automation"
    SECRET_REPLACED = "automation.secret_replaced", "replaced the secret of automation"


class Automation(Trigger):
    hook = models.UUIDField(default=uuid.uuid4, unique=True, help_text="Names it in its URL.")
    ciphertext = models.TextField(blank=True, help_text="The secret that signs its deliveries.")
    secret_holder = models.ForeignKey(
        User,
        on_delete=models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Who was shown the secret. Null if nobody knows the present one.",
    )
    # The latest request with a bad signature. Anyone can send those, so no more are kept.
    unverified_at = models.DateTimeField(null=True, blank=True)
    unverified_reason = models.TextField(blank=True)

    source = Source.AUTOMATION
    actions = AutomationAction

    @property
    def hook_path(self) -> str:
        return reverse("api:deliver", args=[self.hook])


class Delivery(Occurrence):
    """Kept as long as its automation: a signature never expires, so it could be replayed."""

    automation = models.ForeignKey(
        Automation, on_delete=models.CASCADE, related_name="deliveries", db_index=False
    )
    sender_id = models.CharField(max_length=100, help_text="The sender's id for it.")
    event = models.CharField(max_length=50, blank=True)
    digest = models.CharField(max_length=64, help_text="Of its body, which is not kept.")

    class Meta(Occurrence.Meta):
        indexes = [models.Index(fields=["automation", "-at", "-id"], name="latest_deliveries")]
        constraints = [
            models.UniqueConstraint(fields=["automation", "digest"], name="unique_delivery_body"),
            models.UniqueConstraint(fields=["automation", "sender_id"], name="unique_delivery_id"),
        ]


class SlackApp(models.Model):
    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="+")
    ciphertext = models.TextField(help_text="The signing secret.")
    set_by = models.ForeignKey(User, on_delete=models.PROTECT, null=True, related_name="+")
    is_suspended = models.BooleanField(
        default=False, help_text="Someone who knows the secret may no longer use it."
    )

    def __str__(self) -> str:
        return "Slack's signing secret"


class SlackLink(models.Model):
    """Says whom a Slack user's commands act for."""

    app = models.ForeignKey(SlackApp, on_delete=models.CASCADE, related_name="links")
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    team_id = models.CharField(max_length=32)
    user_id = models.CharField(max_length=32)
    label = models.CharField(max_length=250)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["app", "team_id", "user_id"], name="unique_slack_user")
        ]

    def __str__(self) -> str:
        return self.label


class SeenRequest(models.Model):
    """A request from Slack, kept for as long as its signature could be replayed."""

    signature = models.CharField(max_length=67, unique=True)
    seen_at = models.DateTimeField(auto_now_add=True)
    command = models.CharField(max_length=64, blank=True, help_text="A digest of who typed what.")
    run = models.ForeignKey(Run, on_delete=models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Slack request {self.pk}"
