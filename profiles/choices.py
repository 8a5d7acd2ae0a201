from django.db import models


class ModelPolicy(models.TextChoices):
    AUTO = "auto"
    MANUAL = "manual"
    FIXED = "fixed"


class ExecutionMode(models.TextChoices):
    NORMAL = "normal"
    WORKFLOW = "workflow"


class Effort(models.TextChoices):
    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    MAX = "max"


class AvatarKind(models.TextChoices):
    COLOR = "color", "Colour"
    INITIAL = "initial"
    ICON = "icon"
    IMAGE = "image"


class NativeTool(models.TextChoices):
    READ = "read"
    EDIT = "edit"
    SHELL = "shell"
    WEB = "web"


class Theme(models.TextChoices):
    NORD = "nord"
    DRACULA = "dracula"
    SOLARIZED = "solarized"
    FOREST = "forest"
    EMBER = "ember"


class BasePrompt(models.TextChoices):
    NATIVE = "native", "The CLI's own"
    PRESET = "preset", "A workspace preset"
    CUSTOM = "custom"


class InstructionScope(models.TextChoices):
    GLOBAL = "global"
    PROJECT = "project"


class Presentation(models.TextChoices):
    BACKGROUND = "background"
    FOREGROUND = "foreground"


class FileRoot(models.TextChoices):
    OUTPUT = "output"
    SCRATCH = "scratch"
    PLAN = "plan"
    SUMMARIES = "summaries"
    PERSIST = "persist"


class RootAccess(models.TextChoices):
    HIDDEN = "hidden"
    VISIBLE = "visible"
    WRITABLE = "writable"


class RunnableBy(models.TextChoices):
    EVERYONE = "everyone", "Every member"
    CHOSEN = "chosen", "Only chosen people"


AVATAR_ICONS = [
    "book-open", "bot", "brain", "bug", "code", "compass", "database", "eye", "flask-conical",
    "git-branch", "hammer", "lightbulb", "rocket", "search", "shield", "sparkles", "terminal",
    "wrench",
]  # fmt: skip
