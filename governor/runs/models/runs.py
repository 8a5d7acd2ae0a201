from datetime import timedelta
from decimal import Decimal
from typing import Self, cast

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import ApiToken, Project, Role, User, Workspace
from governor.protocol.outcomes import Failure
from governor.protocol.plan import Plan, extended
from governor.protocol.repositories import repository_key
from governor.runs.models.machines import Machine
from profiles.models import PersonalProfile, Profile

SILENCE_LIMIT = timedelta(hours=24)
MAX_KEY = 500


def first_plan(personal: PersonalProfile | None = None) -> Plan:
    """All that a run's plan holds until it is built."""
    named = {"personal_profile": {"id": personal.pk, "handle": personal.handle}} if personal else {}
    return cast(Plan, named)


def stored_key(remote: str) -> str:
    return repository_key(remote)[:MAX_KEY]


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    NEEDS_REVIEW = "needs_review", "Needs review"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"


UNFINISHED = [Status.QUEUED, Status.RUNNING, Status.NEEDS_REVIEW]


class Purpose(models.TextChoices):
    WORK = "work"
    JUDGE = "judge"
    EVALUATION = "audit", "Audit"


class Witness(models.TextChoices):
    """Who vouches for an outcome. One that a member reports has no witness, and is not trusted."""

    ADMIN = "admin"
    RUNNER = "runner"
    REVIEWER = "reviewer"


class Readiness(models.TextChoices):
    READY = "ready"
    NEEDS_INFO = "needs_info", "Needs info"


class Source(models.TextChoices):
    API = "api", "API"
    LOCAL = "local", "The command"
    CLIENT = "client", "Connected client"
    SESSION = "session"
    TOOL = "tool", "Another run"
    DELEGATION = "delegation"
    TERMINAL = "terminal", "Web terminal"
    CHAT = "chat"
    SCHEDULE = "schedule"
    AUTOMATION = "automation"
    BACKLOG = "backlog"
    EVALUATION = "audit", "Golden set"
    BROWSER = "browser", "Runs page"
    WORKFLOW = "workflow", "Workflow step"
    HANDOFF = "handoff", "Hand-off"


class CostBasis(models.TextChoices):
    REPORTED = "reported"
    ESTIMATED = "estimated"
    PARTIAL = "partial", "Partly priced"
    UNPRICED = "unpriced"


def _lapsed() -> Q:
    now = timezone.now()
    silent = Q(expires_at=None, last_seen_at__lte=now - SILENCE_LIMIT)
    return Q(status=Status.RUNNING) & (Q(expires_at__lte=now) | silent)


class RunQuerySet(models.QuerySet["Run"]):
    def unfinished(self) -> Self:
        return self.filter(status__in=UNFINISHED).exclude(_lapsed())

    def lapsed(self) -> Self:
        """Still marked as running, although their tokens have died."""
        return self.filter(_lapsed())

    def visible_to(self, actor: Actor) -> Self:
        runs = self.filter(workspace=actor.workspace)
        if actor.role is not Role.OWNER:
            runs = runs.filter(owners_only=False)
        return runs if actor.is_admin else runs.filter(person=actor.user)


class BacklogItem(models.Model):
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="backlog")
    title = models.CharField(max_length=200)
    body = models.TextField(blank=True)
    readiness = models.CharField(max_length=16, choices=Readiness, default=Readiness.READY.value)
    done = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title


class Run(models.Model):
    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="runs", db_index=False
    )
    project = models.ForeignKey(Project, on_delete=models.SET_NULL, null=True, related_name="runs")
    # Where it worked. These stay as they are when its project is deleted or moved.
    project_name = models.CharField(max_length=SLUG_LENGTH, blank=True)
    repository = models.CharField(max_length=MAX_KEY, blank=True, help_text="A `stored_key`.")
    person = models.ForeignKey(User, on_delete=models.PROTECT, related_name="runs")
    api_token = models.ForeignKey(
        ApiToken,
        on_delete=models.SET_NULL,
        null=True,
        related_name="runs",
        help_text="What launched it, or its parent. Revoking that ends it.",
    )
    parent = models.ForeignKey(
        "self", on_delete=models.SET_NULL, null=True, related_name="children"
    )
    source = models.CharField(max_length=16, choices=Source)
    trigger = models.CharField(
        max_length=SLUG_LENGTH, blank=True, help_text="The name of its schedule or automation."
    )
    purpose = models.CharField(max_length=8, choices=Purpose, default=Purpose.WORK.value)
    backlog_item = models.ForeignKey(
        BacklogItem, on_delete=models.SET_NULL, null=True, related_name="runs"
    )
    owners_only = models.BooleanField(default=False, help_text="It would give a proposal away.")
    interactive = models.BooleanField(default=False)
    first_in_thread = models.ForeignKey(
        "self", on_delete=models.SET_NULL, null=True, related_name="follow_ups"
    )
    conversation = models.CharField(max_length=100, blank=True, help_text="The CLI's id for it.")

    # Only a session has these.
    machine = models.ForeignKey(
        Machine, on_delete=models.SET_NULL, null=True, related_name="runs", db_index=False
    )
    session_key = models.CharField(
        max_length=64, blank=True, help_text="Its token's digest, kept after it ends."
    )
    client = models.CharField(max_length=32, blank=True)
    remote = models.CharField(max_length=500, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    notes = models.JSONField(default=list, help_text="What of its profile it does not honour.")
    last_event_number = models.BigIntegerField(null=True)
    last_event_time = models.FloatField(null=True, help_text="By its machine's clock.")

    profile = models.ForeignKey(Profile, on_delete=models.SET_NULL, null=True, related_name="runs")
    # It stays when the profile is deleted, which tells such a run from one that had no profile.
    profile_version = models.PositiveIntegerField(null=True)
    prompt = models.TextField(blank=True)
    plan: "models.JSONField[Plan, Plan]" = models.JSONField()

    status = models.CharField(max_length=16, choices=Status)
    status_reason = models.CharField(max_length=500, blank=True)
    failure = models.CharField(max_length=16, blank=True, help_text="Its kind, if it is known.")
    witness = models.CharField(max_length=8, choices=Witness, blank=True)
    checks_done = models.IntegerField(
        default=0, help_text="How far its post-flight checks have got."
    )
    token_digest = models.CharField(max_length=64, unique=True, null=True)
    expires_at = models.DateTimeField(null=True, help_text="Chosen for a connected client.")
    last_seen_at = models.DateTimeField(default=timezone.now)
    connected = models.BooleanField(default=False, help_text="Its token has reached the gateway.")
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    report = models.JSONField(default=dict, help_text="What the agent said through run.report.")
    answer = models.TextField(blank=True)
    branch = models.CharField(max_length=200, blank=True)
    diff = models.TextField(blank=True)
    pull_request_body = models.TextField(blank=True)
    pull_request_url = models.URLField(max_length=500, blank=True)
    matched_globs = models.JSONField(default=list, help_text="Those of its actions, at its end.")
    turns = models.IntegerField(null=True)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost_usd = models.DecimalField(max_digits=18, decimal_places=6, null=True)
    cost_basis = models.CharField(max_length=16, choices=CostBasis, default=CostBasis.UNPRICED)
    billed_at = models.DateTimeField(null=True, help_text="When its final figures came.")

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="runs_by_workspace"),
            models.Index(fields=["workspace", "profile", "-id"], name="runs_listed_by_profile"),
            models.Index(fields=["workspace", "project_name", "-id"], name="runs_by_project_name"),
            models.Index(fields=["workspace", "repository", "-id"], name="runs_by_repository"),
            models.Index(fields=["workspace", "created_at", "id"], name="runs_by_start"),
            models.Index(
                fields=["workspace", "person", "-id", "owners_only"], name="runs_listed_by_person"
            ),
            models.Index(fields=["workspace", "status", "-id"], name="runs_listed_by_status"),
            models.Index(
                fields=["workspace", "person", "status", "-id"], name="runs_by_person_and_status"
            ),
            models.Index(fields=["workspace", "source", "-id"], name="runs_listed_by_source"),
            models.Index(
                fields=["workspace", "person", "source", "-id"],
                condition=Q(source=Source.TERMINAL.value),
                name="runs_typed_by_person",
            ),
            models.Index(fields=["status"], name="runs_by_status"),
            models.Index(
                fields=["workspace", "repository", "branch", "-id"], name="runs_by_branch"
            ),
            models.Index(fields=["workspace", "pull_request_url", "-id"], name="runs_by_pull"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["machine", "session_key"],
                condition=Q(machine__isnull=False),
                name="unique_session",
            )
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    def plan_for(self, reader: User) -> Plan:
        """Personal memories are stored apart, and join the prompt only for the run's person."""
        is_theirs = reader.pk == self.person_id
        hidden = {"personal_prompt"} if is_theirs else {"personal_prompt", "personal_profile"}
        plan = cast(Plan, {key: value for key, value in self.plan.items() if key not in hidden})
        if (personal := self.plan.get("personal_prompt")) and is_theirs:
            plan = {**plan, "system_prompt": extended(plan["system_prompt"], personal)}
        return {**plan, "profile": None} if self.lost_its_profile else plan

    @property
    def thread(self) -> int:
        return self.first_in_thread_id or self.pk

    @property
    def workflow_run_id(self) -> int | None:
        """A workflow run goes by the id of its first step's run."""
        return self.thread if self.source == Source.WORKFLOW else None

    @property
    def duration(self) -> timedelta:
        return (self.ended_at or timezone.now()) - self.created_at

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def has_live_token(self) -> bool:
        deadline = self.expires_at or self.last_seen_at + SILENCE_LIMIT
        return self.status == Status.RUNNING and timezone.now() < deadline

    @property
    def shown_status(self) -> str:
        """Nobody says how a session's work went, and one that was given up on may carry on."""
        if self.source != Source.SESSION:
            return self.status
        if self.failure == Failure.ABANDONED:
            return "out_of_touch"
        return "ended" if self.status == Status.SUCCEEDED else self.status

    @property
    def can_carry_on(self) -> bool:
        """A session that was only given up on, and what its rules depend on is still there."""
        is_given_up = self.source == Source.SESSION and self.failure == Failure.ABANDONED
        return is_given_up and bool(self.project_id) and not self.lost_its_profile

    @property
    def has_reported_usage(self) -> bool:
        """If not, what it used is unknown, which is not the same as nothing."""
        return any(n is not None for n in (self.input_tokens, self.output_tokens, self.cost_usd))

    @property
    def whole_cost_usd(self) -> Decimal | None:
        """Part of a cost must not be compared with other runs' costs."""
        return None if self.cost_basis == CostBasis.PARTIAL else self.cost_usd

    @property
    def lost_its_profile(self) -> bool:
        return self.profile_version is not None and self.profile_id is None

    @property
    def uses_personal_profile(self) -> bool:
        return "personal_profile" in (self.plan or {})  # A draft may have no plan yet.

    @property
    def personal_profile(self) -> PersonalProfile | None:
        """The one that it was launched by, as it is now."""
        if not self.uses_personal_profile:
            return None
        theirs = PersonalProfile.objects.filter(person=self.person_id, based_on=self.profile_id)
        return theirs.filter(pk=self.plan["personal_profile"]["id"]).first()

    @property
    def lost_its_personal_profile(self) -> bool:
        return self.uses_personal_profile and self.personal_profile is None


class OutputLine(models.Model):
    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="output", db_index=False)
    number = models.IntegerField()
    kind = models.CharField(max_length=8)
    text = models.TextField()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="unique_output_line")]

    def __str__(self) -> str:
        return self.text
