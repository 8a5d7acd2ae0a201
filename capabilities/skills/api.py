from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Field, File, Form, Query, Router, Schema, Status, UploadedFile
from pydantic import StrictBool

from agentsettings.web.api import Input, Page, Window
from agentsettings.web.rendering import file_download
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.models import Skill, SkillFile
from capabilities.skills import export, files, services
from capabilities.skills.selectors import file_of
from capabilities.skills.services import skill_named, skills_of

router = Router(tags=["skills"])
manage = Token(Right.MANAGE)


class SkillChanges(Input):
    name: str = ""
    label: str = ""
    description: str = Field("", description="An agent picks a skill by this.")
    instructions: str = ""
    agent_targets: list[str] = Field(
        [], description="The agents that get it. Empty is every agent."
    )
    enabled: StrictBool = True
    project: str | None = Field(None, description="Only runs in the project of this name get it.")
    profile: str | None = Field(None, description="Only runs of the profile with this slug get it.")
    front_matter: dict[str, Any] = Field(
        {}, description="Other keys for its exported SKILL.md. They reach no run."
    )


class SkillIn(SkillChanges):
    name: str = Field(description="It cannot be changed later, because profiles refer to it.")


class SkillOut(Schema):
    name: str
    label: str
    description: str
    instructions: str
    agent_targets: list[str]
    enabled: bool
    built_in: bool = Field(
        description="It can be disabled and its instructions edited, but it cannot be deleted."
    )
    project: str | None = Field(None, alias="project.name")
    profile: str | None = Field(None, alias="profile.slug")
    front_matter: dict[str, Any]


class SkillFileIn(Schema):
    path: str = Field("", description="Such as scripts/check.py. By default, the upload's name.")
    executable: bool | None = Field(
        None,
        description="By default a file keeps its run bit, and a new one goes by its #! line.",
    )


class SkillFileChanges(Input):
    executable: StrictBool


class SkillFileOut(Schema):
    path: str
    executable: bool
    size: int
    sha256: str


@router.get("/skills", response=Page[SkillOut])
def list_skills(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(skills_of(request.auth.workspace).prefetch_related(*services.SCOPES))


@router.post("/skills", response={201: SkillOut}, auth=manage)
def create_skill(request: ApiRequest, body: SkillIn) -> Status[Skill]:
    return Status(201, services.skill_create(request.auth, **body.dict()))


@router.get("/skills.zip")
def export_skills(request: ApiRequest) -> StreamingHttpResponse:
    """A zip of every skill's folder, in the Agent Skills format."""
    return export.download(request, skills_of(request.auth.workspace), "skills")


@router.get("/skills/{name}", response=SkillOut)
def get_skill(request: ApiRequest, name: str) -> Skill:
    return skill_named(request.auth.workspace, name)


@router.patch("/skills/{name}", response=SkillOut, auth=manage)
def update_skill(request: ApiRequest, name: str, body: SkillChanges) -> Skill:
    return services.skill_update(request.auth, name, **body.dict(exclude_unset=True))


@router.delete("/skills/{name}", response={204: None}, auth=manage)
def delete_skill(request: ApiRequest, name: str) -> Status[None]:
    services.skill_delete(request.auth, name)
    return Status(204, None)


@router.get("/skills/{name}/export")
def export_skill(request: ApiRequest, name: str) -> StreamingHttpResponse:
    """A zip of the skill's folder, in the Agent Skills format.

    Its name here, label, agents and switch travel in `metadata`, and an import restores them.
    """
    skill = skill_named(request.auth.workspace, name)
    return export.download(request, [skill], skill.name)


@router.get("/skills/{name}/files", response=Page[SkillFileOut])
def list_skill_files(request: ApiRequest, name: str, window: Query[Window]) -> dict[str, Any]:
    """The files beside the skill's SKILL.md, without their contents."""
    return window.of(skill_named(request.auth.workspace, name).files.all())


@router.post("/skills/{name}/files", response=SkillFileOut, auth=manage)
def put_skill_file(
    request: ApiRequest, name: str, file: File[UploadedFile], options: Form[SkillFileIn]
) -> SkillFile:
    """Adds a file of up to 8 MB, or replaces the one at that path."""
    upload = files.Upload(file.read(), options.executable)
    return files.skill_file_put(request.auth, name, options.path or file.name or "", upload)


@router.get("/skills/{name}/files/{path:path}")
def download_skill_file(request: ApiRequest, name: str, path: str) -> HttpResponse:
    """The file's bytes."""
    file = file_of(skill_named(request.auth.workspace, name), path)
    return file_download(bytes(file.content), filename=file.name)


@router.patch("/skills/{name}/files/{path:path}", response=SkillFileOut, auth=manage)
def update_skill_file(
    request: ApiRequest, name: str, path: str, body: SkillFileChanges
) -> SkillFile:
    """Sets or clears the file's run bit."""
    return files.skill_file_set_executable(request.auth, name, path, body.executable)


@router.delete("/skills/{name}/files/{path:path}", response={204: None}, auth=manage)
def delete_skill_file(request: ApiRequest, name: str, path: str) -> Status[None]:
    files.skill_file_delete(request.auth, name, path)
    return Status(204, None)
