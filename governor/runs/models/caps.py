"""Monthly caps on spend. A profile's are fields of its own."""

from decimal import Decimal
from typing import Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Team, User, Workspace
from governor.runs.models.spend import By

MIN_CAP, MAX_CAP = Decimal("0.000001"), Decimal(10**7)


class CapScope(models.TextChoices):
    WORKSPACE = "workspace"
    TEAM = "team"
    PROJECT = "project"
    PERSON = "person"


def _of_a_person(person_id: int) -> Q:
    """Those that bind them in every project."""
    teams = Team.objects.filter(members=person_id)
    return Q(scope=CapScope.WORKSPACE) | Q(person=person_id) | Q(team__in=teams)


class CapQuerySet(models.QuerySet["Cap"]):
    def with_subjects(self) -> Self:
        return self.select_related("workspace", "team", "project", "person")

    def binding(self, person_id: int, project_id: int | None) -> Self:
        return self.filter(_of_a_person(person_id) | Q(project=project_id or 0))

    def visible_to(self, actor: Actor) -> Self:
        """A member may work in any project."""
        caps = self.filter(workspace=actor.workspace).with_subjects()
        if actor.is_admin:
            return caps
        return caps.filter(_of_a_person(actor.user.pk) | Q(scope=CapScope.PROJECT))


class Cap(models.Model):
    """A person's cap stays when they leave, so that joining again does not shed it."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="caps")
    scope = models.CharField(max_length=16, choices=CapScope)
    team = models.OneToOneField(
        Team, on_delete=models.CASCADE, null=True, blank=True, related_name="+"
    )
    project = models.OneToOneField(
        Project, on_delete=models.CASCADE, null=True, blank=True, related_name="+"
    )
    person = models.ForeignKey(
        User, on_delete=models.CASCADE, null=True, blank=True, related_name="+"
    )
    monthly_usd = models.DecimalField(
        max_digits=14,
        decimal_places=6,
        validators=[MinValueValidator(MIN_CAP), MaxValueValidator(MAX_CAP)],
    )

    objects = CapQuerySet.as_manager()

    class Meta:
        ordering = ["-scope", "team__name", "project__name", "person__email"]
        verbose_name = "monthly cap"
        constraints = [
            models.UniqueConstraint(fields=["workspace", "person"], name="one_cap_for_person"),
            models.UniqueConstraint(
                fields=["workspace"], condition=Q(scope="workspace"), name="one_cap_for_workspace"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.scope} {self.name or self.workspace}"

    @property
    def name(self) -> str | None:
        subject = self.team or self.project or (self.person and self.person.email)
        return str(subject) if subject else None

    @property
    def account(self) -> tuple[By, int]:
        """The ledger's total that it limits."""
        return By(self.scope), self.team_id or self.project_id or self.person_id or 0


class CapNotice(models.Model):
    """The last time that people were told one piece of news about a cap, or a profile's."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="+", db_index=False
    )
    by = models.CharField(max_length=16, choices=By, db_column="kind")
    key = models.BigIntegerField()
    news = models.CharField(max_length=32)
    month = models.DateField()
    limit = models.DecimalField(max_digits=19, decimal_places=6, help_text="As it was then.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "by", "key", "news"], name="one_cap_notice"
            )
        ]

    def __str__(self) -> str:
        return f"{self.news} for {self.by} {self.key}"
