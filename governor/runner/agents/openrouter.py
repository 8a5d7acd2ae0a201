"""OpenRouter has no CLI of its own, so Qwen Code speaks to it."""

from typing import Any

import click

from governor.runner.agents.qwen import Qwen

BASE_URL = "https://openrouter.ai/api/v1"
DEFAULT_MODEL = "openrouter/auto"


class OpenRouter(Qwen):
    def login(self) -> tuple[dict[str, Any], dict[str, str]]:
        environment = self.job.environment
        if not (key := environment.get("OPENROUTER_API_KEY")):
            raise click.ClickException("Set OPENROUTER_API_KEY to your OpenRouter key.")
        return {"security": {"auth": {"selectedType": "openai"}}}, {
            "OPENAI_API_KEY": key,
            "OPENAI_BASE_URL": environment.get("OPENROUTER_BASE_URL") or BASE_URL,
            "OPENAI_MODEL": self.job.plan["model"] or DEFAULT_MODEL,
        }
