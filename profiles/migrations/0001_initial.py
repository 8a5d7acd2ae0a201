import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import profiles.schemas
import profiles.validators


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "can_delegate",
                    models.BooleanField(
                        default=False,
                        help_text="Its runs may hand work to other profiles, with agent.delegate.",
                    ),
                ),
                (
                    "max_concurrent_children",
                    models.IntegerField(
                        default=4,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(16),
                        ],
                        verbose_name="Most concurrent children",
                    ),
                ),
                (
                    "max_children_per_run",
                    models.IntegerField(
                        default=8,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="Most children per run",
                    ),
                ),
                (
                    "result_budget",
                    models.IntegerField(
                        default=8000,
                        help_text="The most that a batch's results may take up in its parent's context.",
                        validators=[
                            django.core.validators.MinValueValidator(200),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="Result budget (tokens)",
                    ),
                ),
                (
                    "allow_as_subagent",
                    models.BooleanField(
                        default=False,
                        help_text="Other profiles may delegate to it.",
                        verbose_name="Allow as a subagent",
                    ),
                ),
                (
                    "subagent_only",
                    models.BooleanField(default=False, help_text="It cannot be launched directly."),
                ),
                (
                    "allowed_callers",
                    models.JSONField(
                        blank=True,
                        help_text="The slugs of the profiles that may delegate to it, or * for any.",
                        null=True,
                    ),
                ),
                ("file_roots", models.JSONField(default=profiles.schemas.default_file_roots)),
                (
                    "output_artifact",
                    models.CharField(
                        default="output/main.md",
                        help_text="The run file that becomes the run's answer once it is committed.",
                        max_length=200,
                    ),
                ),
                (
                    "presentation",
                    models.CharField(
                        choices=[("background", "Background"), ("foreground", "Foreground")],
                        default="background",
                        help_text="A foreground run succeeds only if it commits its output artifact.",
                        max_length=16,
                    ),
                ),
                (
                    "initial_context",
                    models.IntegerField(
                        default=-1,
                        help_text="How many of its thread's last messages a follow-up starts with. -1 is all.",
                        validators=[
                            django.core.validators.MinValueValidator(-1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                (
                    "default_agent",
                    models.CharField(
                        choices=[
                            ("claude", "Claude Code"),
                            ("codex", "Codex"),
                            ("gemini", "Gemini"),
                            ("qwen", "Qwen Code"),
                            ("openrouter", "OpenRouter"),
                        ],
                        default="claude",
                        help_text="Used when a launch names no agent.",
                        max_length=16,
                    ),
                ),
                (
                    "model_policy",
                    models.CharField(
                        choices=[("auto", "Auto"), ("manual", "Manual"), ("fixed", "Fixed")],
                        default="auto",
                        help_text="Auto may choose when the task sets no model. Manual leaves it to the task.",
                        max_length=8,
                    ),
                ),
                (
                    "fixed_model",
                    models.CharField(
                        blank=True,
                        help_text="Under the Fixed policy, every run uses this model.",
                        max_length=200,
                        null=True,
                    ),
                ),
                (
                    "candidate_models",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="What Auto chooses among. None ticked means the agent's first three.",
                    ),
                ),
                (
                    "success_value_usd",
                    models.FloatField(
                        default=5.0,
                        help_text="Auto weighs a model's chance of success, at this worth, against its cost.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="Value of a success (USD)",
                    ),
                ),
                (
                    "execution_mode",
                    models.CharField(
                        choices=[("normal", "Normal"), ("workflow", "Workflow")],
                        default="normal",
                        help_text="Workflow is Claude Code's multi-agent orchestration.",
                        max_length=8,
                    ),
                ),
                (
                    "reasoning_effort",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("minimal", "Minimal"),
                            ("low", "Low"),
                            ("medium", "Medium"),
                            ("high", "High"),
                            ("max", "Max"),
                        ],
                        help_text="A task's own effort overrides it. Inherit leaves the runner default.",
                        max_length=8,
                        null=True,
                        verbose_name="Default reasoning effort",
                    ),
                ),
                (
                    "max_turns",
                    models.IntegerField(
                        blank=True,
                        help_text="Empty uses the runner default of 500. A task's own limit overrides it.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                (
                    "unmapped_model",
                    models.CharField(
                        blank=True,
                        help_text="A model that an import could not map. Until it is cleared, nothing runs.",
                        max_length=256,
                    ),
                ),
                (
                    "require_review",
                    models.BooleanField(
                        default=False, help_text="Runs must be reviewed before they count as done."
                    ),
                ),
                (
                    "interactive_approvals",
                    models.BooleanField(
                        default=False,
                        help_text="Pauses for a person where the autonomy level asks. When off, those calls go ahead and are audited as unattended.",
                        verbose_name="Interactive tool approvals",
                    ),
                ),
                ("pre_flight_checks", models.JSONField(blank=True, default=list)),
                ("post_flight_checks", models.JSONField(blank=True, default=list)),
                ("retry_policy", models.JSONField(blank=True, default=dict)),
                (
                    "timeout_minutes",
                    models.IntegerField(
                        blank=True,
                        help_text="The launcher stops a run that goes on longer. Empty is no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="Timeout (minutes)",
                    ),
                ),
                (
                    "max_tool_calls",
                    models.IntegerField(
                        blank=True,
                        help_text="Calls through the gateway in one run. Empty is no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "monthly_token_cap",
                    models.BigIntegerField(
                        blank=True,
                        help_text="Input and output tokens, priced or not. Empty is no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000000),
                        ],
                    ),
                ),
                (
                    "monthly_cost_cap_usd",
                    models.FloatField(
                        blank=True,
                        help_text="Estimated cost counts, as on a subscription. Empty is no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="Monthly cost cap (USD)",
                    ),
                ),
                (
                    "ops_per_task",
                    models.IntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(500),
                        ],
                    ),
                ),
                (
                    "ops_per_hour",
                    models.IntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                (
                    "autonomy_level",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("observe", "Observe"),
                            ("supervised", "Supervised"),
                            ("trusted", "Trusted"),
                            ("autonomous", "Autonomous"),
                        ],
                        help_text="The profile's level wins over the project's and the workspace's.",
                        max_length=16,
                        null=True,
                        verbose_name="Autonomy",
                    ),
                ),
                ("autonomy_overrides", models.JSONField(blank=True, null=True)),
                ("required_worker_groups", models.JSONField(blank=True, null=True)),
                (
                    "runnable_by",
                    models.CharField(
                        choices=[("everyone", "Every member"), ("chosen", "Only chosen people")],
                        default="everyone",
                        help_text="Who may launch runs under this profile.",
                        max_length=8,
                    ),
                ),
                (
                    "name",
                    models.CharField(help_text="Shown wherever it is picked.", max_length=100),
                ),
                (
                    "slug",
                    models.CharField(
                        blank=True,
                        help_text="The handle for --profile. Left empty, it is derived from the name.",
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
                    "color",
                    models.CharField(
                        default="#4f46e5",
                        help_text="The colour it is drawn in.",
                        max_length=7,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A#[0-9a-f]{6}\\Z", "Use a hex colour such as #4f46e5."
                            )
                        ],
                    ),
                ),
                (
                    "avatar_kind",
                    models.CharField(
                        choices=[
                            ("color", "Colour"),
                            ("initial", "Initial"),
                            ("icon", "Icon"),
                            ("image", "Image"),
                        ],
                        default="initial",
                        help_text="A colour swatch, an initial, an icon or an image.",
                        max_length=8,
                        verbose_name="Avatar style",
                    ),
                ),
                (
                    "avatar_value",
                    models.CharField(
                        blank=True,
                        help_text="One or two characters for Initial, or an icon's name for Icon.",
                        max_length=64,
                    ),
                ),
                (
                    "description",
                    models.CharField(
                        blank=True, help_text="Its purpose, in one line.", max_length=4000
                    ),
                ),
                (
                    "tags",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Free labels, separated by commas or spaces.",
                    ),
                ),
                (
                    "enabled",
                    models.BooleanField(
                        default=True,
                        help_text="Turning this off blocks new runs, and refuses running ones' next call.",
                    ),
                ),
                (
                    "theme",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("nord", "Nord"),
                            ("dracula", "Dracula"),
                            ("solarized", "Solarized"),
                            ("forest", "Forest"),
                            ("ember", "Ember"),
                        ],
                        help_text="Styles the pages of its runs.",
                        max_length=16,
                        null=True,
                    ),
                ),
                (
                    "persona",
                    models.TextField(
                        blank=True,
                        help_text="The standing instruction that every run is given.",
                        validators=[profiles.validators.validate_persona],
                        verbose_name="Persona prompt",
                    ),
                ),
                (
                    "instructions",
                    models.TextField(
                        blank=True,
                        help_text="Longer guidance, up to 64 KB. It follows the persona in the prompt.",
                        validators=[profiles.validators.validate_long_text],
                    ),
                ),
                ("fragments", models.JSONField(blank=True, default=dict)),
                (
                    "instructions_are_template",
                    models.BooleanField(
                        default=False,
                        help_text="{NAME} is a fragment, and {MEMORY_LATEST} the newest dated note.",
                        verbose_name="Instructions are a template",
                    ),
                ),
                (
                    "base_prompt",
                    models.CharField(
                        choices=[
                            ("native", "The CLI's own"),
                            ("preset", "A workspace preset"),
                            ("custom", "Custom"),
                        ],
                        default="native",
                        help_text="It precedes the persona. A preset or custom one replaces the CLI's own.",
                        max_length=8,
                    ),
                ),
                ("base_prompt_preset", models.CharField(blank=True, max_length=64)),
                (
                    "custom_base_prompt",
                    models.TextField(
                        blank=True, validators=[profiles.validators.validate_long_text]
                    ),
                ),
                (
                    "instruction_scopes",
                    models.JSONField(
                        blank=True,
                        default=profiles.schemas.default_instruction_scopes,
                        help_text="Which AGENTS.md or CLAUDE.md files the CLI loads.",
                    ),
                ),
                ("actions", models.JSONField(blank=True, default=list)),
                (
                    "pr_template",
                    models.TextField(
                        blank=True,
                        help_text="Markdown for the pull requests that this profile's runs open.",
                        validators=[profiles.validators.validate_long_text],
                        verbose_name="PR template",
                    ),
                ),
                (
                    "capability_allowlist",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Tool names or tiers, such as supacloud.read.*. Left empty, it falls through to the workspace default, then to the read-only floor.",
                        validators=[profiles.validators.validate_grants],
                    ),
                ),
                ("script_allowlist", models.JSONField(blank=True, null=True)),
                (
                    "native_tools",
                    models.JSONField(
                        blank=True,
                        default=profiles.schemas.default_native_tools,
                        help_text="The CLI's own tools. The launcher passes these on; the gateway cannot see their calls.",
                    ),
                ),
                (
                    "visible_skills",
                    models.JSONField(
                        blank=True,
                        help_text="The skills that runs may read, by name. * is all of them; empty is none.",
                        null=True,
                    ),
                ),
                (
                    "denied_skills",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Hidden from its runs, even when they are among the visible ones.",
                    ),
                ),
                (
                    "skill_chars_per_call",
                    models.IntegerField(
                        blank=True,
                        help_text="A longer skill is read in parts. Empty is 20,000.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="Max chars per call",
                    ),
                ),
                (
                    "skill_chars_per_run",
                    models.IntegerField(
                        blank=True,
                        help_text="All that one run may read of skills. Empty is 200,000.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="Max chars per run",
                    ),
                ),
                ("memory_policy", models.JSONField(default=profiles.schemas.default_memory_policy)),
                (
                    "allow_memory_create",
                    models.BooleanField(
                        default=False,
                        help_text="Lets the agent write memories directly, bypassing review.",
                        verbose_name="Allow memory.create (MCP)",
                    ),
                ),
                ("is_workspace_default", models.BooleanField(default=False)),
                ("built_in", models.BooleanField(default=False)),
                (
                    "version",
                    models.PositiveIntegerField(default=1, help_text="Counts runbook changes."),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(default=1, help_text="Counts every change."),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "foreign",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="What an import could not carry, by format, for export.",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="profiles",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["slug"],
                "permissions": [("run_profile", "Can run the profile")],
            },
        ),
        migrations.CreateModel(
            name="Avatar",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("png", models.BinaryField()),
                (
                    "profile",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="avatar",
                        to="profiles.profile",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ProfilePermission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "content_object",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runners",
                        to="profiles.profile",
                    ),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="auth.permission"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ProfileVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("snapshot", models.JSONField()),
                (
                    "changed",
                    models.JSONField(
                        default=list, help_text="The versioned fields that it changed."
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=200)),
                ("author", models.CharField(max_length=254)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="profiles.profile",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="PromptPreset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(help_text="Profiles choose it by this name.", max_length=64),
                ),
                (
                    "text",
                    models.TextField(
                        help_text="It replaces the CLI's own system prompt.",
                        validators=[profiles.validators.validate_long_text],
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="presets",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="CatalogEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "agent",
                    models.CharField(
                        choices=[
                            ("claude", "Claude Code"),
                            ("codex", "Codex"),
                            ("gemini", "Gemini"),
                            ("qwen", "Qwen Code"),
                            ("openrouter", "OpenRouter"),
                        ],
                        default="claude",
                        max_length=16,
                    ),
                ),
                (
                    "model_id",
                    models.CharField(
                        help_text="Exactly as the agent's CLI takes it.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9_.:/@\\[\\]-]*\\Z",
                                "Use the provider's id for the model, such as claude-sonnet-5-5.",
                            )
                        ],
                        verbose_name="Model id",
                    ),
                ),
                (
                    "label",
                    models.CharField(blank=True, help_text="Empty shows the id.", max_length=100),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=4,
                        help_text="US dollars per million tokens. Empty uses the list price, if one is known.",
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="Input price",
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=4,
                        help_text="US dollars per million tokens. Empty uses the list price, if one is known.",
                        max_digits=10,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="Output price",
                    ),
                ),
                (
                    "retired",
                    models.BooleanField(
                        default=False,
                        help_text="It can no longer be picked, and profiles fixed to it are flagged.",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="catalog",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "agent", "model_id"), name="unique_catalog_entry"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SearchText",
            fields=[
                (
                    "profile",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="profiles.profile",
                    ),
                ),
                ("text", models.TextField()),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                django.db.models.functions.text.Lower("name"),
                models.F("slug"),
                name="profiles_by_name",
            ),
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.Func("tags", template="substr(CAST(%(expressions)s AS text), 1, 100)"),
                models.F("slug"),
                name="profiles_by_tags",
            ),
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.F("default_agent"),
                models.F("slug"),
                name="profiles_by_agent",
            ),
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.F("execution_mode"),
                models.F("slug"),
                name="profiles_by_mode",
            ),
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.F("version"),
                models.F("slug"),
                name="profiles_by_version",
            ),
        ),
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.F("enabled"),
                models.F("slug"),
                name="profiles_by_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="profile",
            constraint=models.UniqueConstraint(
                fields=("workspace", "slug"), name="unique_profile_slug"
            ),
        ),
        migrations.AddConstraint(
            model_name="profile",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_workspace_default", True)),
                fields=("workspace",),
                name="one_default_profile",
            ),
        ),
        migrations.AddConstraint(
            model_name="profile",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("enabled", True), ("is_workspace_default", False), _connector="OR"
                ),
                name="default_profile_is_enabled",
            ),
        ),
        migrations.AlterUniqueTogether(
            name="profilepermission",
            unique_together={("user", "permission", "content_object")},
        ),
        migrations.AddConstraint(
            model_name="profileversion",
            constraint=models.UniqueConstraint(
                fields=("profile", "number"), name="unique_version_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="promptpreset",
            constraint=models.UniqueConstraint(fields=("workspace", "name"), name="unique_preset"),
        ),
    ]
