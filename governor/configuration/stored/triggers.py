"""Schedules and automations.

Each runs in its author's name, with that person's own credentials, and a file speaks for nobody.
So one that a file adds or changes is paused and has no author. Whoever resumes it becomes that.
"""

from collections.abc import Mapping
from typing import ClassVar

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable_fields
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT, project_named
from governor.configuration.things import Files, Thing, ThingKind, Values, profile_with
from governor.learning.models import GoldenAction
from governor.triggers import automations, schedules, services
from governor.triggers.models import MAX_SAVED_PROMPT, Automation, Schedule, Trigger
from governor.triggers.workflows.definitions import workflow_named
from profiles.formats.native.folders import NAME_OR_NULL, STRING, TEXT, FolderReader, FolderWriter
from profiles.formats.reading import Kind

TASK = {
    **dict.fromkeys(["name", "project"], STRING),
    **dict.fromkeys(["profile", "agent", "workflow"], NAME_OR_NULL),
    "prompt": TEXT,
}
TIMING = {"cron": STRING, "timezone": STRING}
PAUSED = "It is paused until someone resumes it, and then runs in their name."


class Triggers(ThingKind[Trigger]):
    model: ClassVar[type[Trigger]]

    def rows(self, workspace: Workspace) -> Mapping[str, Trigger]:
        named = self.model.objects.filter(workspace=workspace).exclude(name="")
        return {each.name: each for each in named.select_related("project", "profile")}

    def write(self, row: Trigger) -> Files:
        folder = FolderWriter(self.name, row.name)
        return folder.finish(
            {name: getattr(row, name) for name in self.properties}
            | {"project": row.project.name, "profile": row.profile.slug if row.profile else None}
            | {"agent": row.agent or None, "prompt": folder.text("prompt", row.prompt)}
            | {"workflow": row.workflow.name if row.workflow else None}
        )

    def values_in(self, folder: FolderReader) -> Values:
        defaults: Values = {
            "project": DEFAULT_PROJECT,
            "profile": None,
            "agent": None,
            "timezone": "UTC",
        }
        given = {k: v for k, v in defaults.items() if k in self.properties} | folder.document
        prompt = folder.text(given["prompt"])
        if given.pop("counts_only", False):
            if prompt:
                raise ValidationError({"prompt": services.NEEDS_NO_PROMPT})
        elif not prompt.strip() or len(prompt) > MAX_SAVED_PROMPT:
            advice = f"Say what to do, in at most {MAX_SAVED_PROMPT:,} characters."
            raise ValidationError({"prompt": advice})
        return given | {"name": given["name"].strip().lower(), "prompt": prompt}

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        values = dict(thing.values)
        values["project"] = project_named(actor, values["project"])
        values["profile"] = profile_with(actor, values["profile"]) if values["profile"] else None
        if values.get("workflow") is not None:  # A file that does not mention it leaves it be.
            values["workflow"] = workflow_named(actor, values["workflow"])
        with writing(actor, Right.MANAGE):
            trigger = services.triggers_of(actor, self.model).filter(name=thing.name).first()
            if trigger and all(getattr(trigger, name) == new for name, new in values.items()):
                return []
            values |= {"author": None, "paused": True}
            if trigger:
                changed = audit.assign(trigger, values)
                _validate(trigger)
                services.save_changes(actor, trigger, changed)
                return [PAUSED]
            trigger = self.model(workspace=actor.workspace, **values)
            _validate(trigger)
            trigger.save()
            audit.record(actor, trigger.actions.CREATED, trigger, {"project": trigger.project.name})
            return [PAUSED, *self.follow_creation(trigger)]

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        services.trigger_delete(actor, self.model, thing.name)
        return []

    def follow_creation(self, trigger: Trigger) -> list[str]:
        return []


class Schedules(Triggers):
    name = Kind.SCHEDULE
    model = Schedule
    properties = TASK | TIMING
    required = ("name", "prompt", "cron")


class Automations(Triggers):
    name = Kind.AUTOMATION
    model = Automation
    properties = TASK | {"counts_only": {"type": "boolean"}}
    required = ("name", "prompt")

    def follow_creation(self, trigger: Trigger) -> list[str]:
        assert isinstance(trigger, Automation)
        automations.give_secret(trigger, None)
        return ["Nobody knows its secret. Replace it on its page, which also shows its address."]


class EvaluationSchedules(ThingKind[Schedule]):
    name = Kind.EVALUATION
    properties = {"profile": STRING, **TIMING}
    required = ("profile", "cron")

    def rows(self, workspace: Workspace) -> Mapping[str, Schedule]:
        found = Schedule.objects.filter(workspace=workspace).select_related("evaluates")
        return {each.evaluates.slug: each for each in found if each.evaluates}

    def write(self, row: Schedule) -> Files:
        assert row.evaluates
        document = {"profile": row.evaluates.slug, "cron": row.cron, "timezone": row.timezone}
        return FolderWriter(self.name, row.evaluates.slug).finish(document)

    def values_in(self, folder: FolderReader) -> Values:
        given = {"timezone": "UTC"} | folder.document
        return given | {"profile": given["profile"].lower(), "cron": one_line(given["cron"])}

    def name_in(self, values: Values) -> str:
        return str(values["profile"])

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        profile, timing = profile_with(actor, thing.name), {k: thing.values[k] for k in TIMING}
        with writing(actor, Right.MANAGE):
            old = Schedule.objects.filter(evaluates=profile)
            if old.filter(**timing).exists():
                return []
            old.delete()
            new = Schedule(workspace=actor.workspace, evaluates=profile, paused=True, **timing)
            require_storable_fields(new)
            new.clean_fields(exclude={"name", "project", "prompt", "author"})
            new.save()
            audit.record(actor, GoldenAction.SCHEDULED, profile.slug, timing, profile_id=profile.pk)
        return ["It is paused until an admin saves it on the Golden set page, in their name."]

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        schedules.evaluation_schedule_set(
            actor, profile_with(actor, thing.name), cron="", timezone=""
        )
        return []


def _validate(trigger: Trigger) -> None:
    trigger.full_clean(exclude=["author"])
    services.require_one_kind_of_work(trigger)
