import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ServerTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(help_text="As the server spells it.", max_length=200)),
                (
                    "definition",
                    models.JSONField(help_text="Null until a new tool is accepted.", null=True),
                ),
                (
                    "held_definition",
                    models.JSONField(
                        help_text="What the server says now, if that differs. It holds the tool.",
                        null=True,
                    ),
                ),
                (
                    "tier",
                    models.CharField(
                        choices=[
                            ("read", "Read"),
                            ("ops", "Ops"),
                            ("scaffold", "Scaffold"),
                            ("deploy", "Deploy"),
                        ],
                        max_length=16,
                    ),
                ),
                ("destructive", models.BooleanField(default=False)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "withdrawn",
                    models.BooleanField(
                        default=False,
                        help_text="The server no longer lists it. Its settings wait for its return.",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Capability",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("mcp", "MCP"), ("skill", "Skill")], max_length=8),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]*\\Z",
                                "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
                            )
                        ],
                        verbose_name="Internal name",
                    ),
                ),
                ("label", models.CharField(max_length=100)),
                ("description", models.CharField(blank=True, max_length=1024)),
                ("enabled", models.BooleanField(default=True)),
                ("built_in", models.BooleanField(default=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "group",
                    models.CharField(
                        choices=[
                            ("code", "Code & Repositories"),
                            ("observability", "Observability"),
                            ("browser", "Browser & UI"),
                            ("documentation", "Documentation"),
                            ("custom", "Custom MCPs"),
                        ],
                        default="custom",
                        max_length=16,
                    ),
                ),
                ("config", models.JSONField(blank=True, default=dict)),
                (
                    "beside_agent",
                    models.BooleanField(
                        default=False,
                        help_text="Runs on the agent's machine, with its checkout and localhost.",
                    ),
                ),
                (
                    "host_trusted",
                    models.BooleanField(
                        default=False,
                        help_text="A holder of host trust connected it as it is configured now.",
                    ),
                ),
                (
                    "connected_at",
                    models.DateTimeField(
                        blank=True, help_text="When its tools were first pinned.", null=True
                    ),
                ),
                (
                    "health",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("healthy", "Healthy"),
                            ("unreachable", "Unreachable"),
                            ("needs_sign_in", "Needs sign-in"),
                            ("missing_launcher", "Missing launcher"),
                        ],
                        default="unknown",
                        max_length=16,
                    ),
                ),
                ("health_detail", models.TextField(blank=True)),
                ("checked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "instructions",
                    models.TextField(
                        blank=True, validators=[django.core.validators.MaxLengthValidator(200000)]
                    ),
                ),
                (
                    "agent_targets",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Select none and it applies to every agent.",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "db_table": "agent_capabilities",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="McpServer",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("capabilities.capability",),
        ),
        migrations.CreateModel(
            name="Skill",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("capabilities.capability",),
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]*\\Z",
                                "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
                            )
                        ],
                    ),
                ),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("workspace", "Workspace"),
                            ("project", "Project"),
                            ("personal", "Personal"),
                        ],
                        default="workspace",
                        max_length=16,
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("semantic", "Semantic"),
                            ("episodic", "Episodic"),
                            ("procedural", "Procedural"),
                        ],
                        default="semantic",
                        max_length=16,
                    ),
                ),
                ("content", models.CharField(max_length=4000)),
                (
                    "terms",
                    models.TextField(blank=True, editable=False, help_text="What searches match."),
                ),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="workspaces.project",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
                "ordering": ["-updated_at", "-id"],
            },
        ),
        migrations.CreateModel(
            name="Script",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]*\\Z",
                                "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
                            )
                        ],
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=1000)),
                (
                    "body",
                    models.TextField(
                        validators=[django.core.validators.MaxLengthValidator(100000)]
                    ),
                ),
                (
                    "tier",
                    models.CharField(
                        choices=[("ops", "Ops"), ("deploy", "Deploy")], default="ops", max_length=16
                    ),
                ),
                ("destructive", models.BooleanField(default=False)),
                (
                    "timeout_seconds",
                    models.PositiveIntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(900),
                        ],
                    ),
                ),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scripts",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z_][A-Za-z0-9_]*\\Z",
                                "Use letters, digits and underscores, such as API_TOKEN.",
                            )
                        ],
                    ),
                ),
                ("ciphertext", models.TextField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="secrets",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.AddConstraint(
            model_name="capability",
            constraint=models.UniqueConstraint(
                fields=("workspace", "kind", "name"), name="unique_capability_name"
            ),
        ),
        migrations.AddField(
            model_name="servertool",
            name="server",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tools",
                to="capabilities.mcpserver",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                condition=models.Q(("owner", None)),
                fields=("workspace", "name"),
                name="unique_shared_memory",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                fields=("workspace", "owner", "name"), name="unique_personal_memory"
            ),
        ),
        migrations.AddConstraint(
            model_name="script",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"), name="unique_script_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="secret",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"), name="unique_secret_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="servertool",
            constraint=models.UniqueConstraint(fields=("server", "name"), name="unique_tool_name"),
        ),
    ]
