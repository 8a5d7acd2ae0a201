"""What has been spent of each budget, and which calls wait for a person."""

from django.db import models
from django.utils import timezone

from agentsettings.workspaces.models import User, Workspace
from governor.inbox.models import Decision
from governor.runs.models import Run


class ReadWindow(models.Model):
    """A run's read-tier calls in its current minute."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    minute = models.BigIntegerField(help_text="Minutes since the epoch.")
    calls = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.calls} reads by run {self.run_id}"


class CallCount(models.Model):
    """A run's calls, counted only while its profile limits them."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    calls = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.calls} calls by run {self.run_id}"

    @property
    def used(self) -> int:
        return self.calls

    def add(self, calls: int) -> None:
        self.calls += calls
        self.save(update_fields=["calls"])


class SkillReading(models.Model):
    """How much of skills' instructions a run has been given."""

    run = models.OneToOneField(Run, on_delete=models.CASCADE, primary_key=True)
    characters = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.characters} characters read by run {self.run_id}"


class Allowance(models.Model):
    """What a person's own clients have used of one budget, in the hour since they first used it."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, db_index=False)
    person = models.ForeignKey(User, on_delete=models.CASCADE)
    budget = models.CharField(max_length=16)
    used = models.IntegerField(default=0)
    refills_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "person", "budget"], name="one_allowance")
        ]

    def __str__(self) -> str:
        return f"{self.used} {self.budget} used by person {self.person_id}"

    def add(self, amount: int) -> None:
        self.used += amount
        self.save(update_fields=["used", "refills_at"])


class Charge(models.Model):
    """One call to a tier that writes."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, on_delete=models.CASCADE)
    profile_id = models.BigIntegerField(null=True)
    tier = models.CharField(max_length=16)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["workspace", "tier", "created_at"], name="recent_charges")]

    def __str__(self) -> str:
        return f"{self.tier} call by run {self.run_id}"


class HeldCall(models.Model):
    """A call that waits on a decision, bound to its run, tool and arguments."""

    decision = models.OneToOneField(Decision, on_delete=models.CASCADE, primary_key=True)
    run = models.ForeignKey(Run, on_delete=models.CASCADE)
    tool = models.CharField(max_length=300)
    fingerprint = models.CharField(max_length=64)
    covers_rest_of_run = models.BooleanField(default=False)
    claimed_until = models.DateTimeField(null=True)
    result = models.TextField(null=True, help_text="As JSON, and empty once it is dropped.")
    delivered = models.BooleanField(default=False)
    is_closed = models.BooleanField(default=False, help_text="Over, and tidied up after.")

    class Meta:
        indexes = [
            models.Index(fields=["run"], condition=models.Q(is_closed=False), name="open_holds")
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "fingerprint"],
                condition=models.Q(delivered=False),
                name="one_hold_per_call",
            )
        ]

    def __str__(self) -> str:
        return f"{self.tool} held for run {self.run_id}"


class Letter(models.Model):
    """A message for a request that waits in another worker. See `transport/mailbox.py`."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="+")
    address = models.CharField(max_length=64)
    sealed = models.TextField(help_text="Its JSON, encrypted.")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"letter for run {self.run_id}"


# The next two hold plain ids, so that they never stand in a deletion's way. Workers sweep them.
class UpstreamSession(models.Model):
    """A session with a remote MCP server, which any worker may carry on."""

    server_id = models.BigIntegerField()
    owner = models.CharField(max_length=32, help_text="A run, a person or the workspace.")
    run_id = models.BigIntegerField(null=True, help_text="It ends with this run.")
    # Not named `ciphertext`: a backup or a new key may lose it, and its run is then told.
    sealed = models.TextField(help_text="Its id and the settings it was opened with, encrypted.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["server_id", "owner"], name="one_session_per_owner")
        ]

    def __str__(self) -> str:
        return f"session of {self.owner} with server {self.server_id}"


class SessionUse(models.Model):
    """The session or child in which a run last used a server."""

    server_id = models.BigIntegerField()
    run_id = models.BigIntegerField()
    identity = models.CharField(max_length=64)
    lost_state = models.BooleanField(default=False, help_text="And it has not been told yet.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["server_id", "run_id"], name="one_use_per_run")
        ]

    def __str__(self) -> str:
        return f"use of server {self.server_id} by run {self.run_id}"
