from typing import Any

from ninja import Schema
from pydantic import Field, StrictBool

from agentsettings.api import Input
from governor.runs.triggers.models import Trigger
from profiles.choices import Agent


class TriggerChange(Input):
    """What is left out stays as it is. A null profile means the workspace default."""

    project: str = ""
    profile: str | None = None
    agent: Agent | None = None
    prompt: str = ""
    paused: StrictBool = False


class TriggerIn(TriggerChange):
    name: str
    project: str
    prompt: str


class TriggerOut(Schema):
    name: str
    author: str = Field(alias="author.email")
    project: str = Field(alias="project.name")
    profile: str | None = Field(None, alias="profile.slug")
    agent: str | None
    prompt: str | None = Field(description="Null, except for its author and admins.")
    paused: bool

    @staticmethod
    def resolve_prompt(trigger: Trigger, context: dict[str, Any]) -> str | None:
        return trigger.prompt if trigger.is_open_to(context["request"].auth) else None
