from django.db import models


class Agent(models.TextChoices):
    CLAUDE = "claude", "Claude Code"
    CODEX = "codex", "Codex"
    GEMINI = "gemini", "Gemini"
    QWEN = "qwen", "Qwen Code"
    OPENROUTER = "openrouter", "OpenRouter"
