from typing import Any

from django.http import HttpResponse
from ninja import Query, Router, Schema, Status
from pydantic import StrictBool

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from capabilities.models import Skill
from capabilities.skills import export, services
from capabilities.skills.services import skill_named, skills_of

router = Router(tags=["skills"])
manage = Token(Right.MANAGE)


class SkillChanges(Input):
    name: str = ""
    label: str = ""
    description: str = ""
    instructions: str = ""
    agent_targets: list[str] = []
    enabled: StrictBool = True


class SkillIn(SkillChanges):
    name: str


class SkillOut(Schema):
    name: str
    label: str
    description: str
    instructions: str
    agent_targets: list[str]
    enabled: bool
    built_in: bool


@router.get("/skills", response=Page[SkillOut])
def list_skills(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(skills_of(request.auth.workspace))


@router.post("/skills", response={201: SkillOut}, auth=manage)
def create_skill(request: ApiRequest, body: SkillIn) -> Status[Skill]:
    return Status(201, services.skill_create(request.auth, **body.dict()))


@router.get("/skills.zip")
def export_skills(request: ApiRequest) -> HttpResponse:
    return export.download(skills_of(request.auth.workspace), "skills")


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
def export_skill(request: ApiRequest, name: str) -> HttpResponse:
    skill = skill_named(request.auth.workspace, name)
    return export.download([skill], skill.name)
