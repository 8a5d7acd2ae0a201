import secrets
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

from django.core.validators import MaxLengthValidator
from django.db import models

from agentsettings.common.skill_files import MAX_PATH_BYTES, text_in
from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.common.validation import SchemaField
from agentsettings.workspaces.models import Project, Workspace
from capabilities.agents import Agent
from capabilities.tools import Kind as ToolKind
from capabilities.tools import Tier, dotted_name

MAX_SKILL_LENGTH = 200_000

Proxy = TypeVar("Proxy", bound="Capability")


class Kind(models.TextChoices):
    MCP = "mcp", "MCP"
    SKILL = "skill"


class Group(models.TextChoices):
    CODE = "code", "Code & Repositories"
    OBSERVABILITY = "observability"
    BROWSER = "browser", "Browser & UI"
    DOCUMENTATION = "documentation"
    CUSTOM = "custom", "Custom MCPs"


class Health(models.TextChoices):
    UNKNOWN = "unknown"
    HEALTHY = "healthy"
    UNREACHABLE = "unreachable"
    NEEDS_SIGN_IN = "needs_sign_in", "Needs sign-in"
    MISSING_LAUNCHER = "missing_launcher", "Missing launcher"


class Sharing(models.TextChoices):
    """Who uses one session with a server, and so sees what the others left in it."""

    RUN = "run", "Each run has its own"
    PERSON = "person", "Each person's runs share one"
    WORKSPACE = "workspace", "All runs in the workspace share one"


class SignIn(models.TextChoices):
    """Who signs in to a remote server by OAuth."""

    NONE = "none", "Nobody: it needs no sign-in, or has a secret"
    PERSON = "person", "Each person, as themselves"
    WORKSPACE = "workspace", "One admin, for the whole workspace"


class Capability(models.Model):
    """The table that MCP servers and skills share. Code uses `McpServer` or `Skill`."""

    KIND: ClassVar[Kind]

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+")
    kind = models.CharField(max_length=8, choices=Kind)
    name = models.CharField("Internal name", max_length=SLUG_LENGTH, validators=[validate_slug])
    label = models.CharField(max_length=100)
    description = models.CharField(max_length=1024, blank=True)
    enabled = models.BooleanField(default=True)
    built_in = models.BooleanField(default=False)
    updated_at = models.DateTimeField(auto_now=True)

    # MCP servers

    group = models.CharField(max_length=16, choices=Group, default=Group.CUSTOM.value)
    config = models.JSONField(default=dict, blank=True)
    beside_agent = models.BooleanField(
        default=False, help_text="Runs on the agent's machine, with its checkout and localhost."
    )
    sharing = models.CharField(max_length=16, choices=Sharing, default=Sharing.RUN.value)
    sign_in = models.CharField(max_length=16, choices=SignIn, default=SignIn.NONE.value)
    named_only = models.BooleanField(
        default=False, help_text="Only profiles that name it get it. Tier grants do not cover it."
    )
    mask_results = models.BooleanField(
        default=True, help_text="Credentials in its results are hidden from the model."
    )
    host_trusted = models.BooleanField(
        default=False, help_text="A holder of host trust connected it as it is configured now."
    )
    connected_at = models.DateTimeField(
        null=True, blank=True, help_text="When its tools were first pinned."
    )
    health = models.CharField(max_length=16, choices=Health, default=Health.UNKNOWN.value)
    health_detail = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True, blank=True)
    problems = models.JSONField(
        default=list, blank=True, help_text="What was mended or left out of what it offers."
    )

    # Skills

    instructions = models.TextField(blank=True, validators=[MaxLengthValidator(MAX_SKILL_LENGTH)])
    agent_targets = SchemaField(
        schema={"type": "array", "items": {"enum": [agent.value for agent in Agent]}},
        default=list,
        blank=True,
        help_text="Select none and it applies to every agent.",
    )
    # Were these set to null on deletion, the skill would become everyone's.
    project = models.ForeignKey(
        Project,
        on_delete=models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Only runs in this project get it.",
    )
    profile = models.ForeignKey(
        "profiles.Profile",
        on_delete=models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Only runs of this profile get it.",
    )
    front_matter = SchemaField(
        schema={
            "type": "object",
            "propertyNames": {"not": {"enum": ["name", "description", "when_to_use"]}},
        },
        max_bytes=64 * 1024,
        default=dict,
        blank=True,
        help_text="The other keys of its SKILL.md. They are kept for export, and reach no run.",
    )

    class Meta:
        db_table = "agent_capabilities"
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "kind", "name"], name="unique_capability_name"
            )
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self._meta.proxy:
            self.kind = self.KIND

    def __str__(self) -> str:
        return self.label


class KindManager(models.Manager[Proxy]):
    def get_queryset(self) -> models.QuerySet[Proxy]:
        return super().get_queryset().filter(kind=self.model.KIND)


class McpServer(Capability):
    KIND = Kind.MCP

    objects: ClassVar[KindManager[Self]] = KindManager()

    class Meta:
        proxy = True

    @property
    def is_on_host(self) -> bool:
        """Whether it runs a command on our host, or was trusted to reach a private address."""
        return "command" in self.config or self.host_trusted


class Skill(Capability):
    KIND = Kind.SKILL

    objects: ClassVar[KindManager[Self]] = KindManager()

    class Meta:
        proxy = True

    @property
    def targets(self) -> list[Agent]:
        return [Agent(agent) for agent in self.agent_targets]


class SkillFileManager(models.Manager["SkillFile"]):
    def get_queryset(self) -> models.QuerySet["SkillFile"]:
        """Contents are large, so a query that needs them asks with `defer(None)`."""
        return super().get_queryset().defer("content")


class SkillFile(models.Model):
    """A script, reference or asset in a skill's folder, beside its SKILL.md."""

    skill = models.ForeignKey(Skill, on_delete=models.CASCADE, related_name="files")
    path = models.CharField(max_length=MAX_PATH_BYTES)
    executable = models.BooleanField(default=False)
    size = models.PositiveIntegerField()
    sha256 = models.CharField(max_length=64)
    content = models.BinaryField()  # Last, so that SQLite reads the rest without passing over it.

    objects = SkillFileManager()

    class Meta:
        ordering = ["path"]
        base_manager_name = "objects"
        constraints = [models.UniqueConstraint(fields=["skill", "path"], name="unique_skill_path")]

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def summary(self) -> str:
        """Stands for it in the audit log and in a plan, which show no contents."""
        return f"{self.size:,} bytes, sha256:{self.sha256}{', executable' * self.executable}"

    @property
    def text(self) -> str | None:
        return text_in(bytes(self.content))


# Random, since a counter repeats after a rollback or a restore. A million can be summed in 64 bits.
new_stamp = partial(secrets.randbelow, 2**43)


class ServerToolQuerySet(models.QuerySet["ServerTool"]):
    def update(self, **values: Any) -> int:
        """`bulk_update` comes through here too."""
        return super().update(**values, stamp=new_stamp())


class ServerTool(models.Model):
    """A server's tool, prompt or instructions, as an admin accepted it, or its resource list."""

    server = models.ForeignKey(McpServer, on_delete=models.CASCADE, related_name="tools")
    kind = models.CharField(
        max_length=16, choices=[(k.value, k.title()) for k in ToolKind], default=ToolKind.TOOL.value
    )
    name = models.CharField(max_length=200, help_text="As the server spells it.")
    definition = models.JSONField(null=True, help_text="Null until a new tool is accepted.")
    held_definition = models.JSONField(
        null=True, help_text="What the server says now, if that differs. It holds the tool."
    )
    tier = models.CharField(
        max_length=16, choices=[(t.value, t.title()) for t in Tier if t is not Tier.BASELINE]
    )
    destructive = models.BooleanField(default=False)
    enabled = models.BooleanField(default=True)
    withdrawn = models.BooleanField(
        default=False, help_text="The server no longer lists it. Its settings wait for its return."
    )
    stamp = models.BigIntegerField(
        default=new_stamp, editable=False, help_text="Every write replaces it, to outdate caches."
    )

    objects = ServerToolQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        base_manager_name = "objects"
        constraints = [
            models.UniqueConstraint(fields=["server", "kind", "name"], name="unique_offered_name")
        ]
        indexes = [models.Index(fields=["server", "stamp"], name="stamps_of_a_server")]

    def __str__(self) -> str:
        return dotted_name(self.server.name, ToolKind(self.kind), self.name)

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.stamp = new_stamp()
        if fields := kwargs.get("update_fields"):
            kwargs["update_fields"] = [*fields, "stamp"]
        super().save(*args, **kwargs)
