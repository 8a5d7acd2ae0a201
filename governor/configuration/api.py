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
    prune: bool = Field(
        False,
        description="Deletes what has no file. What ships with the product goes back to how it "
        "ships.",
    )


class ApplyOptions(PlanOptions):
    allow_widening: bool = Field(False, description="Goes ahead although the report has `widens`.")
    force: bool = Field(False, description="Goes ahead although the report has `conflicts`.")
    commit: str = Field(
        "",
        pattern=r"^([0-9a-fA-F]{7,64}(-dirty)?)?$",
        description="Recorded in the audit log, and on each new version of a profile.",
    )


@router.post("/plan", response=Report, auth=Token(Right.READ, services=True, role=Right.MANAGE))
def plan_files(request: ApiRequest, archive: File[UploadedFile], options: Form[PlanOptions]) -> Any:
    """What applying a zip of an export's contents would change. Nothing is changed.

    In the report, `changes` has each thing's difference, and `widens` who would gain what.
    `conflicts` are what would be lost, such as a change made in the browser. `errors` are files
    that cannot be applied. `replays` tries each changed rule on the last 30 days' calls, as it was
    and as it will be.

    A plan looks up no host name. So only an apply finds that a server's name leads to a private
    address.
    """
    from governor.configuration.applying import plan

    return asdict(plan(request.auth, _files_in(archive), prune=options.prune))


@router.post("/apply", response={200: Report, 409: Report}, auth=Token(Right.MANAGE, services=True))
def apply_files(
    request: ApiRequest, archive: File[UploadedFile], options: Form[ApplyOptions]
) -> Status[dict[str, Any]]:
    """Applies all of the zip, or answers 409 and changes nothing. The report is as for a plan.

    Applying the same files again makes no version and no audit event.
    """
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
