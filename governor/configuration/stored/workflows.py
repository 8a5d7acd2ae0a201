from collections.abc import Mapping

from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from governor.configuration.things import Files, Key, Thing, ThingKind, Values
from governor.triggers.models import MAX_STEPS, Workflow
from governor.triggers.workflows import definitions
from profiles.formats.native.folders import (
    NAME_OR_NULL,
    STRING,
    TEXT,
    FolderReader,
    FolderWriter,
    record_of,
)
from profiles.formats.reading import Kind

STEP = record_of({"name": STRING, "prompt": TEXT, "profile": NAME_OR_NULL}, "prompt")


class Workflows(ThingKind[Workflow]):
    name = Kind.WORKFLOW
    properties = {
        "name": STRING,
        "description": STRING,
        "steps": {"type": "array", "minItems": 1, "maxItems": MAX_STEPS, "items": STEP},
    }
    required = ("name", "steps")

    def rows(self, workspace: Workspace) -> Mapping[str, Workflow]:
        return {each.name: each for each in definitions.workflows_of(workspace)}

    def write(self, row: Workflow) -> Files:
        folder, document = FolderWriter(self.name, row.name), row.as_json()
        for number, step in enumerate(document["steps"], start=1):
            step["prompt"] = folder.text(f"step-{number}", step["prompt"])
        return folder.finish(document)

    def values_in(self, folder: FolderReader) -> Values:
        given = folder.document
        steps = [
            {
                "name": one_line(step.get("name", "")),
                "prompt": folder.text(step["prompt"]),
                "profile": step.get("profile") and step["profile"].lower(),
            }
            for step in given["steps"]
        ]
        description = one_line(given.get("description", ""))
        return {"name": given["name"].strip().lower(), "description": description, "steps": steps}

    def refers_to(self, values: Values) -> list[Key]:
        return [(Kind.PROFILE, step["profile"]) for step in values["steps"] if step["profile"]]

    def save(self, actor: Actor, thing: Thing) -> list[str]:
        exists = actor.workspace.workflows.filter(name=thing.name).exists()
        save = definitions.workflow_update if exists else definitions.workflow_create
        save(actor, **thing.values, any_profile=True)
        return []

    def delete(self, actor: Actor, thing: Thing) -> list[str]:
        definitions.workflow_delete(actor, thing.name)
        return []
