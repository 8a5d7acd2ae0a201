"""Plan and apply. The engine loads on first use, as the formats do."""

from dataclasses import asdict, replace
from typing import Any

from django.core.exceptions import ValidationError
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile

from agentsettings.common.characters import storable
from agentsettings.common.skill_files import MAX_CONFIGURATION_BYTES
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.configuration.reports import Report
from profiles.formats.sources import SourceFile, unzip

MAX_FILES = 30_000

router = Router(tags=["plan and apply"])


class PlanOptions(Schema):
    prune: bool = False


class ApplyOptions(PlanOptions):
    allow_widening: bool = False
    force: bool = False
    commit: str = Field("", pattern=r"^([0-9a-fA-F]{7,64}(-dirty)?)?$")


@router.post("/plan", response=Report, auth=Token(Right.READ, services=True, role=Right.MANAGE))
def plan_files(request: ApiRequest, archive: File[UploadedFile], options: Form[PlanOptions]) -> Any:
    """What applying a zip of an export's folder would change. For owners and admins."""
    from governor.configuration.applying import plan

    return asdict(plan(request.auth, _files_in(archive), prune=options.prune))


@router.post("/apply", response={200: Report, 409: Report}, auth=Token(Right.MANAGE, services=True))
def apply_files(
    request: ApiRequest, archive: File[UploadedFile], options: Form[ApplyOptions]
) -> Status[dict[str, Any]]:
    """Applies all of the zip, or answers 409 and changes nothing."""
    from governor.configuration.applying import Options, apply

    report = apply(request.auth, _files_in(archive), Options(**options.model_dump()))
    return Status(409 if report.status == "refused" else 200, asdict(report))


def _files_in(archive: UploadedFile) -> list[SourceFile]:
    zipped = SourceFile("", archive.read())
    files, passed_over = unzip(zipped, room=MAX_CONFIGURATION_BYTES, most=MAX_FILES)
    for path, cause in passed_over.items():  # It might be a thing, which would seem deleted.
        if not path.startswith("/."):
            raise ValidationError(f"{storable(path[1:])}: {cause}")
    return [replace(file, path=storable(file.path[1:])) for file in files]
