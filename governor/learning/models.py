from dataclasses import asdict
from typing import Any

from django.db import models

from agentsettings.common.validation import SchemaField
from agentsettings.workspaces.audit import Action
from agentsettings.workspaces.models import Project, Workspace
from governor.inbox.models import Decision
from governor.learning.statistics import Baseline, Detector, Sum
from governor.runs.models import Run
from governor.runs.models.runs import MAX_KEY
from profiles.models import Profile

TEXTS = {
    "type": "array",
    "maxItems": 50,
    "items": {"type": "string", "minLength": 1, "maxLength": 2000},
}
CHECKS_SCHEMA: dict[str, Any] = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "succeeded": {"type": "boolean"},
        "answer_contains": TEXTS,
        "answer_lacks": TEXTS,
        "answer_equals": {"type": "string", "minLength": 1, "maxLength": 20_000},
        "tool_called": TEXTS,
        "tool_not_called": TEXTS,
        "diff_touches": TEXTS,
        "diff_contains": TEXTS,
        "max_cost_usd": {"type": "number", "minimum": 0, "maximum": 1_000_000},
        "max_turns": {"type": "integer", "minimum": 1, "maximum": 1_000_000},
    },
}


class LearningAction(Action):
    RATED = "run.rated", "rated"
    FREEZE_LIFTED = "governor.freeze_lifted", "lifted the freeze on"


class GoldenAction(Action):
    CASE_SAVED = "case.saved", "saved golden case"
    CASE_DELETED = "case.deleted", "deleted golden case"
    MARKED = "case.marked", "marked a result of golden case"
    CANCELLED = "golden_set.cancelled", "cancelled an audit of"
    SCHEDULED = "golden_set.scheduled", "changed the audit schedule of"


class RolloutAction(Action):
    STARTED = "rollout.started", "started a rollout of"
    PROMOTED = "rollout.promoted", "promoted a rollout of"
    ROLLED_BACK = "rollout.rolled_back", "rolled back a rollout of"


class RolloutStatus(models.TextChoices):
    RUNNING = "running"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled_back", "Rolled back"


class Rollout(models.Model):
    """A change to a profile's prompt, model or effort, tried on a share of its runs."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="rollouts")
    version = models.PositiveIntegerField(help_text="The version that it is compared with.")
    before = models.JSONField()
    changes = models.JSONField()
    percent = models.PositiveSmallIntegerField()
    history = models.JSONField(default=list, help_text="That version's outcomes before it began.")
    origin = models.ForeignKey(
        Decision,
        on_delete=models.SET_NULL,
        null=True,
        related_name="+",
        help_text="The governor's proposal that it tries.",
    )
    promotion = models.ForeignKey(Decision, on_delete=models.SET_NULL, null=True, related_name="+")
    status = models.CharField(
        max_length=16, choices=RolloutStatus, default=RolloutStatus.RUNNING.value
    )
    verdict = models.CharField(max_length=16, blank=True, help_text="What its test found.")
    reason = models.CharField(max_length=300, blank=True, help_text="Why it ended.")
    started_by = models.CharField(max_length=254)
    created_at = models.DateTimeField(auto_now_add=True)
    ends_at = models.DateTimeField(help_text="When it is rolled back, if it is still running.")
    ended_by = models.CharField(max_length=254, blank=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["profile"], condition=models.Q(status="running"), name="one_running_rollout"
            )
        ]

    def __str__(self) -> str:
        return f"rollout {self.pk}"

    @property
    def is_running(self) -> bool:
        return self.status == RolloutStatus.RUNNING


class Observation(models.Model):
    """One outcome that counts as evidence."""

    profile = models.ForeignKey(
        Profile, on_delete=models.CASCADE, related_name="observations", db_index=False
    )
    run = models.OneToOneField(Run, on_delete=models.SET_NULL, null=True)
    version = models.PositiveIntegerField()
    agent = models.CharField(max_length=16)
    model = models.CharField(max_length=200, blank=True, help_text="Empty is the CLI's default.")
    success = models.BooleanField()
    cost = models.FloatField(null=True)
    # Not a foreign key: the outcome must stay one person's word after that person is deleted.
    word_of = models.BigIntegerField(
        null=True, help_text="The id of the one person it rests on. Null if it was vouched for."
    )
    weight = models.FloatField(default=1, help_text="How much of a run it added to the totals.")
    watched = models.BooleanField(default=False, help_text="It fed the drift test.")
    signal = models.CharField(max_length=8, blank=True, help_text="The drift that it set off.")
    on_trial = models.BooleanField(
        default=False, help_text="It had a rollout's change, so it says nothing of its version."
    )
    rollout = models.ForeignKey(
        Rollout,
        on_delete=models.SET_NULL,
        null=True,
        related_name="observations",
        help_text="The one that it is evidence for.",
    )
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["profile", "-id"], name="observations_by_profile"),
            models.Index(fields=["profile", "word_of", "-id"], name="observations_by_word"),
        ]

    def __str__(self) -> str:
        return f"{'Success' if self.success else 'Failure'} of {self.model}"


class Rating(models.Model):
    """What an admin, or the run's own person, last said of a run."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="ratings", db_index=False)
    by_admin = models.BooleanField()
    word_of = models.BigIntegerField(help_text="The id of the person who gave it.")
    success = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "by_admin"], name="unique_rating")]

    def __str__(self) -> str:
        return "Good" if self.success else "Bad"


class PullRequest(models.Model):
    """A pull request that has been closed at least once, and the run that it counts under."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="+", db_index=False
    )
    url = models.URLField(max_length=500)
    repository = models.CharField(max_length=MAX_KEY)
    branch = models.CharField(max_length=255, blank=True, help_text="Empty if it names no work.")
    run = models.ForeignKey(Run, on_delete=models.SET_NULL, null=True, related_name="pull_requests")
    merged = models.BooleanField(null=True, help_text="Null while it is open again.")
    closed_by = models.CharField(max_length=20, blank=True, help_text="Their id at the forge.")
    changed_at = models.DateTimeField(help_text="When it was last closed or reopened.")

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "repository", "branch"], name="pulls_by_branch")
        ]
        constraints = [models.UniqueConstraint(fields=["workspace", "url"], name="unique_pull")]

    def __str__(self) -> str:
        return self.url


class Arm(models.Model):
    """A model's running totals under a profile, so that choosing never reads the history."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="arms")
    # It repeats the profile's workspace, so that one index finds the best lenders there.
    lends_to = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, null=True, related_name="+", db_index=False
    )
    agent = models.CharField(max_length=16)
    model = models.CharField(max_length=200, blank=True)
    runs = models.FloatField(default=0, help_text="A weight: lifting a freeze scales it down.")
    successes = models.FloatField(default=0)
    priced_runs = models.FloatField(default=0)
    total_cost = models.FloatField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["lends_to", "agent", "model", "-runs"], name="arms_by_runs")
        ]
        constraints = [
            models.UniqueConstraint(fields=["profile", "agent", "model"], name="unique_arm")
        ]

    def __str__(self) -> str:
        return self.model


class Watch(models.Model):
    """The state of a profile's drift test, and the freeze that follows if it finds a drift."""

    profile = models.OneToOneField(
        Profile, on_delete=models.CASCADE, primary_key=True, related_name="watch"
    )
    state = models.JSONField(default=dict)
    frozen_at = models.DateTimeField(null=True)
    frozen_model = models.CharField(max_length=200, blank=True)
    finding = models.JSONField(default=dict, help_text="The evidence that froze it.")

    def __str__(self) -> str:
        return f"Watch on {self.profile}"

    @property
    def detector(self) -> Detector:
        """A state that cannot be read starts the test afresh."""
        try:
            baselines = {name: Baseline(**each) for name, each in self.state["baselines"].items()}
            return Detector(baselines, Sum(**self.state["success"]), Sum(**self.state["cost"]))
        except (AttributeError, LookupError, TypeError):
            return Detector()

    @detector.setter
    def detector(self, detector: Detector) -> None:
        self.state = asdict(detector)


class Case(models.Model):
    """A task in a profile's golden set, which the profile should always get right."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="cases")
    name = models.CharField(max_length=100)
    project = models.ForeignKey(Project, on_delete=models.SET_NULL, null=True, related_name="+")
    prompt = models.TextField()
    checks = SchemaField(schema=CHECKS_SCHEMA, default=dict)
    rubric = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["profile", "name"], name="unique_case")]

    def __str__(self) -> str:
        return self.name


class Evaluation(models.Model):
    """One run of each case in a golden set. Pages and the API call it an "audit"."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="evaluations")
    version = models.PositiveIntegerField()
    proposal = models.ForeignKey(
        Decision, on_delete=models.CASCADE, null=True, related_name="evaluations"
    )
    baseline = models.ForeignKey(
        "self",
        on_delete=models.CASCADE,
        null=True,
        related_name="+",
        help_text="For a proposal: the evaluation of the current version to compare with.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)
    cancelled_by = models.CharField(max_length=254, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"evaluation {self.pk}"


class Result(models.Model):
    """How one case went. It copies the case, so that later edits do not change what was run."""

    evaluation = models.ForeignKey(Evaluation, on_delete=models.CASCADE, related_name="results")
    name = models.CharField(max_length=100)
    checks = models.JSONField()
    rubric = models.TextField(blank=True)
    run = models.OneToOneField(Run, on_delete=models.SET_NULL, null=True, related_name="+")
    is_settled = models.BooleanField(default=False)
    passed = models.BooleanField(null=True, help_text="By the checks. Null is not counted.")
    reasons = models.JSONField(default=list)
    cost = models.FloatField(null=True)
    judge_passed = models.BooleanField(null=True)
    judge_reason = models.TextField(blank=True)
    person_passed = models.BooleanField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def can_be_marked(self) -> bool:
        """A person can mark it once the checks or the judge have given a verdict."""
        return self.is_settled and (self.passed is not None or self.judge_passed is not None)

    @property
    def verdict(self) -> bool | None:
        """What the pass rate counts. A person can fail a case, but not excuse a failed check."""
        return False if self.can_be_marked and self.person_passed is False else self.passed

    @property
    def judge_agrees(self) -> bool | None:
        """Compares the judge with a person's mark, or with the checks if there is no mark."""
        truth = self.passed if self.person_passed is None else self.person_passed
        return None if truth is None or self.judge_passed is None else truth == self.judge_passed

    @property
    def is_disputed(self) -> bool:
        """The checks passed it, the judge failed it, and nobody has marked it yet."""
        return bool(self.passed) and self.judge_passed is False and self.person_passed is None
