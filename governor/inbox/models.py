"""Decisions, and the channels that are told of them."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Role, User, Workspace
from profiles.models import Profile

LATEST_ENDED = [Coalesce("decided_at", "expires_at").desc(), models.F("id").desc()]


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class Audience(models.TextChoices):
    """Who can see that a decision exists."""

    MEMBERS = "members"
    OWNERS = "owners"
    PERSON = "person"


def overdue() -> Q:
    return Q(status=Status.PENDING, expires_at__lte=timezone.now())


class DecisionQuerySet(models.QuerySet["Decision"]):
    def pending(self) -> Self:
        """Leaves out overdue decisions, even those that the sweep has yet to mark as expired."""
        return self.filter(status=Status.PENDING).exclude(expires_at__lte=timezone.now())

    def currently(self, status: Status) -> Self:
        if status is Status.PENDING:
            return self.pending()
        if status is Status.EXPIRED:
            return self.filter(Q(status=status) | overdue())
        return self.filter(status=status)

    def history(self) -> Self:
        """The latest to end comes first."""
        ended = self.filter(~Q(status=Status.PENDING) | overdue())
        return ended.order_by(*LATEST_ENDED)

    def visible_to(self, actor: Actor) -> Self:
        audiences = [Audience.MEMBERS, *([Audience.OWNERS] if actor.role is Role.OWNER else [])]
        is_theirs = Q(audience=Audience.PERSON, person=actor.user)
        return self.filter(Q(audience__in=audiences) | is_theirs, workspace=actor.workspace)


class Decision(models.Model):
    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="decisions", db_index=False
    )
    kind = models.CharField(max_length=32)
    title = models.CharField(max_length=300, help_text="The whole audience reads this.")
    payload = models.JSONField(default=dict, help_text="What its kind needs to show and apply it.")
    subject = models.CharField(
        max_length=300, blank=True, db_index=True, help_text="How its kind finds it again."
    )
    audience = models.CharField(max_length=8, choices=Audience, default=Audience.MEMBERS.value)
    person = models.ForeignKey(User, on_delete=models.PROTECT, null=True, related_name="+")
    # Not a foreign key, because runs are a higher layer. A run is deleted only with its workspace.
    run_id = models.BigIntegerField(null=True, db_index=True)
    profile = models.ForeignKey(
        Profile, on_delete=models.SET_NULL, null=True, related_name="decisions"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    is_sealed = models.BooleanField(default=False, help_text="Its enclosure can lift some masks.")
    awaited_until = models.DateTimeField(null=True, help_text="Renewed while an agent waits.")

    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING.value)
    decided_by = models.CharField(max_length=254, blank=True)
    decided_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True, help_text="Why, or the answer to a question.")

    objects = DecisionQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="decisions_by_workspace"),
            models.Index(
                fields=["workspace", "-id"], condition=Q(status="pending"), name="pending_decisions"
            ),
            models.Index(fields=["workspace", "status", "-id"], name="decisions_by_status"),
            models.Index("workspace", *LATEST_ENDED, name="ended_decisions"),
            # For lists of one kind.
            models.Index(fields=["workspace", "kind", "-id"], name="decisions_by_kind"),
            models.Index(fields=["workspace", "kind", "status", "-id"], name="decisions_by_both"),
            models.Index("workspace", "kind", *LATEST_ENDED, name="ended_decisions_by_kind"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def is_awaited(self) -> bool:
        return self.awaited_until is not None and self.awaited_until > timezone.now()

    @property
    def current_status(self) -> Status:
        is_overdue = self.expires_at is not None and self.expires_at <= timezone.now()
        return (
            Status.EXPIRED if self.status == Status.PENDING and is_overdue else Status(self.status)
        )


class Enclosure(models.Model):
    """What of a held call can be megabytes long. Kept apart, so that no list or poll reads it."""

    decision = models.OneToOneField(
        Decision, on_delete=models.CASCADE, primary_key=True, related_name="+"
    )
    arguments = models.JSONField(null=True, help_text="If the payload has only their preview.")
    sealed = models.TextField(blank=True, help_text="What masks hide in them, encrypted.")

    def __str__(self) -> str:
        return f"enclosure of decision {self.pk}"


class Service(models.TextChoices):
    SLACK = "slack"
    EMAIL = "email"
    WEBHOOK = "webhook"


class Channel(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="channels")
    name = models.CharField(max_length=100)
    service = models.CharField(max_length=16, choices=Service)
    ciphertext = models.TextField(help_text="The Apprise URL.")
    host_trusted = models.BooleanField(default=False, help_text="May reach a private address.")
    last_tried_at = models.DateTimeField(null=True, blank=True)
    last_error = models.CharField(max_length=300, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_channel_name")
        ]

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """A message waiting to go to a channel. It is deleted once sent or given up."""

    channel = models.ForeignKey(Channel, on_delete=models.CASCADE, related_name="deliveries")
    decision = models.ForeignKey(Decision, on_delete=models.CASCADE, null=True, related_name="+")
    title = models.TextField()
    body = models.TextField()
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.title
