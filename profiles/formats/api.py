from typing import Any

from django.core.exceptions import ValidationError
from ninja import File, Form, Router, Schema, UploadedFile

from agentsettings.api import ApiRequest, Page, Token
from agentsettings.workspaces.access import Right
from profiles.formats.importing import import_files
from profiles.formats.report import Kind, Status
from profiles.formats.sources import SourceFile

router = Router(tags=["import"])


class ImportOptions(Schema):
    paths: list[str] = []
    """One for each file, since an upload's own name loses its folders."""
    dry_run: bool = False


class ItemOut(Schema):
    path: str
    kind: Kind
    name: str
    status: Status
    notes: list[str]


@router.post("/import", response=Page[ItemOut], auth=Token(Right.MANAGE))
def import_uploads(
    request: ApiRequest, files: File[list[UploadedFile]], options: Form[ImportOptions]
) -> dict[str, Any]:
    paths = options.paths or [file.name or "" for file in files]
    if len(paths) != len(files):
        raise ValidationError({"paths": "Give one path for each file, or none."})
    sources = [SourceFile(path, file.read()) for path, file in zip(paths, files, strict=True)]
    items = import_files(request.auth, sources, dry_run=options.dry_run)
    return {"items": items, "count": len(items)}
