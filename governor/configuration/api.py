"""Plan and apply. The engine loads on first use, as the formats do."""

from dataclasses import asdict
from typing import Any

from ninja import Field, File, Form, Router, Schema, Status, UploadedFile

from agentsettings.workspaces.endpoints import ApiRequest
from governor.configuration.reports import Report
from governor.configuration.uploads import MAY_APPLY, MAY_PLAN, files_in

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


@router.post("/plan", response=Report, auth=MAY_PLAN)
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

    return asdict(plan(request.auth, files_in(archive), prune=options.prune))


@router.post("/apply", response={200: Report, 409: Report}, auth=MAY_APPLY)
def apply_files(
    request: ApiRequest, archive: File[UploadedFile], options: Form[ApplyOptions]
) -> Status[dict[str, Any]]:
    """Applies all of the zip, or answers 409 and changes nothing. The report is as for a plan.

    Applying the same files again makes no version and no audit event.
    """
    from governor.configuration.applying import Options, apply

    report = apply(request.auth, files_in(archive), Options(**options.model_dump()))
    return Status(409 if report.status == "refused" else 200, asdict(report))
