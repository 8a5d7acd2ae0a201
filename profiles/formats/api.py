"""Import and export. The formats load on first use, since they would cost every worker 3 MB."""

import json
from base64 import b64encode
from io import BytesIO
from itertools import zip_longest
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from ninja import Field, File, Form, Router, Schema, UploadedFile

from agentsettings.web.api import Page
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from profiles.formats.reading import Kind, Status
from profiles.formats.sources import SourceFile
from profiles.selectors import get_profile

router = Router(tags=["import and export"])


class ImportOptions(Schema):
    paths: list[str] = Field(
        [],
        description="One for each file, since an upload's own name loses its folders. Start each "
        "with the checkout's name, as in `shop/AGENTS.md`: presets and rules are "
        "named after it.",
    )
    executable: str = Field(
        "",
        pattern=r"^[01-]*$",
        description="A sign for each file, in order: 1 if it may be run, 0 if not, or - if that "
        "is unknown.",
    )
    dry_run: bool = False
    keep_callable: bool = Field(
        False,
        description="Keeps what the files say of delegation and hand-off. Otherwise both are off.",
    )


class ItemOut(Schema):
    path: str
    kind: Kind
    name: str
    status: Status = Field(
        description="`skipped` means that there was nothing to import. `failed` means that the "
        "file asks for something that was not done."
    )
    notes: list[str] = Field(description="Whatever was dropped, renamed, guessed or widened.")
    losses: list[str] = Field(
        description="Those of the notes that say how it differs from its file in what it does or "
        "may do."
    )


class ProgressOut(Schema):
    done: int
    total: int


class ExportOut(Schema):
    files: dict[str, str] = Field(description="Base64, by relative path.")
    notes: list[str] = Field(description="What the format could not carry.")


@router.post("/import", response=Page[ItemOut], auth=Token(Right.MANAGE))
def import_uploads(
    request: ApiRequest, files: File[list[UploadedFile]], options: Form[ImportOptions]
) -> dict[str, Any]:
    """Imports files and zips. Each item succeeds or fails alone.

    An item updates whatever has the same slug, even if that widens access. So try `dry_run` first,
    which changes nothing.
    """
    from profiles.formats.importing import import_files

    paths = options.paths or [file.name or "" for file in files]
    if len(paths) != len(files):
        raise ValidationError({"paths": "Give one path for each file, or none."})
    if len(options.executable) not in {0, len(files)}:
        raise ValidationError({"executable": "Give one sign for each file, or none."})
    sources = [
        SourceFile(path, file.read(), executable={"1": True, "0": False}.get(digit))
        for path, file, digit in zip_longest(paths, files, options.executable)
    ]
    items = import_files(
        request.auth, sources, dry_run=options.dry_run, keep_callable=options.keep_callable
    )
    return {"items": items, "count": len(items)}


@router.get("/import/progress", response=ProgressOut, auth=Token(Right.MANAGE))
def import_progress(request: ApiRequest) -> object:
    """How many files of your import under way are done."""
    from profiles.formats.importing import progress_of

    return progress_of(request.auth)


@router.get("/export", response=ExportOut, auth=Token(Right.MANAGE, services=True))
def export_files(request: ApiRequest, format: str = "native", profile: str = "") -> HttpResponse:
    """The profile with the slug `profile`, or else the whole workspace, as files.

    `format` is `native`, `claude-agent`, `llms`, `tauritavern` or `supi`.
    """
    from profiles.formats.exporting import export

    chosen = get_profile(request.auth, slug=profile) if profile else None
    exported = export(request.auth, format, chosen)
    # A file at a time, since ninja would hold five copies of a workspace's 64 MB of skills.
    body = BytesIO()
    body.write(b'{"notes": %b, "files": {' % json.dumps(exported.notes).encode())
    for path in list(exported.files):
        body.write(b'%b: "%b"' % (json.dumps(path).encode(), b64encode(exported.files.pop(path))))
        body.write(b", " if exported.files else b"")
    body.write(b"}}")
    return HttpResponse(body.getvalue(), content_type="application/json")
