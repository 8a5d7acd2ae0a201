import uuid
from collections.abc import Collection, Iterable
from functools import cached_property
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
from governor.runs.models import Run, Source, Status
from governor.runs.usage.workflows import Cost, costs_of
from governor.triggers.cron import MAX_LENGTH, in_words, next_firing, validate_cron, validate_zone
from profiles.models import Profile

MAX_SAVED_PROMPT = 50_000
MAX_STEPS = 20
MAX_STEP_NAME = 60
MAX_STEP_PROMPT = 20_000
# Room for an automation's prompt and its payload.
MAX_TASK = 120_000


class WorkflowAction(Action):
    CREATED = "workflow.created", "created workflow"
    UPDATED = "workflow.updated", "updated workflow"
    DELETED = "workflow.deleted", "deleted workflow"
    STARTED = "workflow.started", "started workflow"
    RETRIED = "workflow.retried", "retried a step of workflow"
    ENDED = "workflow.ended", "ended a run of workflow"


class Workflow(models.Model):
    """Steps that run one after another, in one thread and on one branch."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="workflows")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    description = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_workflow_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def page(self) -> str:
        return self.workspace.url("workflow", self.name)

    def as_json(self) -> dict[str, Any]:
        steps = [step.as_json() for step in self.steps.all()]
        return {"name": self.name, "description": self.description, "steps": steps}


class BaseStep(models.Model):
    number = models.PositiveSmallIntegerField(help_text="From 1.")
    name = models.CharField(max_length=MAX_STEP_NAME, blank=True)
    prompt = models.TextField()

    class Meta:
        abstract = True
        ordering = ["number"]

    def __str__(self) -> str:
        return f"Step {self.number} ({self.name})" if self.name else f"Step {self.number}"

    @property
    def title(self) -> str:
        return self.name or f"Step {self.number}"


class Step(BaseStep):
    workflow = models.ForeignKey(
        Workflow, on_delete=models.CASCADE, related_name="steps", db_index=False
    )
    profile = models.ForeignKey(Profile, on_delete=models.RESTRICT, null=True, related_name="+")

    class Meta(BaseStep.Meta):
        constraints = [models.UniqueConstraint(fields=["workflow", "number"], name="unique_step")]

    def as_json(self) -> dict[str, Any]:
        slug = self.profile.slug if self.profile else None
        return {"name": self.name, "prompt": self.prompt, "profile": slug}


class WorkflowRun(models.Model):
    """One time that a workflow was started. Its project is its first run's."""

    first_run = models.OneToOneField(
        Run, on_delete=models.CASCADE, primary_key=True, related_name="led_workflow"
    )
    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="+", db_index=False
    )
    person = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    name = models.CharField(max_length=SLUG_LENGTH, help_text="Its workflow's.")
    task = models.TextField()
    source = models.CharField(max_length=16, choices=Source)
    trigger = models.CharField(
        max_length=SLUG_LENGTH, blank=True, help_text="The name of its schedule or automation."
    )
    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING.value)
    status_reason = models.TextField(blank=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-first_run_id"]
        indexes = [
            models.Index(fields=["workspace", "-first_run"], name="latest_workflow_runs"),
            models.Index(fields=["workspace", "name", "-first_run"], name="workflow_runs_by_name"),
            models.Index(
                fields=["workspace", "person", "-first_run"], name="workflow_runs_by_person"
            ),
            models.Index(
                fields=["first_run"], condition=Q(ended_at=None), name="workflow_runs_under_way"
            ),
        ]

    def __str__(self) -> str:
        return f"workflow run {self.pk}"

    @property
    def page(self) -> str:
        return self.workspace.url("workflow_run", self.pk)

    @property
    def runs(self) -> list[Run]:
        """Of the steps that have started, in order."""
        return [step.run for step in self.steps.all() if step.run]

    @property
    def shown_status(self) -> str:
        """Until it ends, that of its step. Between two steps, the next is as good as queued."""
        if self.ended_at:
            return self.status
        latest = self.runs[-1]
        return latest.status if latest.is_unfinished else Status.QUEUED

    @property
    def stopped_at(self) -> "StepRun | None":
        """The step that it did not get past, if it ended early."""
        left = (s for s in self.steps.all() if not s.run or s.run.status != Status.SUCCEEDED)
        return next(left, None) if self.ended_at else None

    @cached_property
    def cost(self) -> Cost:
        return costs_of([self.pk])[self.pk]

    @staticmethod
    def load_costs(workflow_runs: Iterable["WorkflowRun"]) -> None:
        """For a list, which would otherwise query for each row."""
        by_id = {going.pk: going for going in workflow_runs}
        for pk, cost in costs_of(by_id).items():
            by_id[pk].cost = cost

    @property
    def branch(self) -> str:
        return next((run.branch for run in self.runs if run.branch), "")

    @property
    def pull_request_url(self) -> str:
        return next((run.pull_request_url for run in self.runs if run.pull_request_url), "")


class StepRun(BaseStep):
    """A step as it stood when its workflow was started, and its run once it has one."""

    workflow_run = models.ForeignKey(
        WorkflowRun, on_delete=models.CASCADE, related_name="steps", db_index=False
    )
    profile = models.ForeignKey(Profile, on_delete=models.SET_NULL, null=True, related_name="+")
    # It stays when the profile is deleted, which tells such a step from one that had no pin.
    pin = models.CharField(max_length=SLUG_LENGTH, blank=True, help_text="Its profile's slug.")
    run = models.OneToOneField(Run, on_delete=models.SET_NULL, null=True, related_name="step")

    class Meta(BaseStep.Meta):
        constraints = [
            models.UniqueConstraint(fields=["workflow_run", "number"], name="unique_step_run")
        ]

    @property
    def profile_slug(self) -> str | None:
        profile = self.run.profile if self.run else self.profile
        return profile.slug if profile else self.pin or None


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
    # If it is set, the prompt is the workflow's task, and its steps choose profiles and agents.
    workflow = models.ForeignKey(
        Workflow, on_delete=models.RESTRICT, null=True, blank=True, related_name="+"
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

    @property
    def shown_status(self) -> str:
        if self.run is None:
            return self.result
        return self.run.led_workflow.shown_status if self.run.workflow_run_id else self.run.status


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
