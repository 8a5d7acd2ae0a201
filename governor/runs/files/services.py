"""Changing a run's files, within their caps."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Count, Sum

from agentsettings.errors import Conflict, TooLarge
from agentsettings.workspaces.access import lock_workspace
from governor.runs.files.models import Closure, RunFile
from governor.runs.files.mounts import locate
from governor.runs.files.selectors import content_at, own_files
from governor.runs.models import Run, Status

MAX_FILE_BYTES = 256 * 1024
MAX_TOTAL_BYTES = 4 * 1024 * 1024
MAX_FILES = 200


@contextmanager
def while_open(run: Run) -> Iterator[None]:
    """One change at a time, and none once the run has finished."""
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        if not Run.objects.filter(pk=run.pk, status=Status.RUNNING).exists():
            raise Conflict("The run has ended.")
        if Closure.objects.filter(run=run, claims=run.claims.count()).exists():
            raise Conflict("This run's files were closed by workspace.finish.")
        yield


def file_write(run: Run, path: str, content: str) -> int:
    """Returns the file's size."""
    size = len(content.encode())
    with while_open(run):
        mount, name = locate(run, path, to_write=True)
        _require_room(run, mount.root, name, size)
        RunFile.objects.update_or_create(
            run_id=mount.run_id,
            root=mount.root,
            name=name,
            defaults={"content": content, "size": size},
        )
    return size


def file_patch(run: Run, path: str, old: str, new: str) -> int:
    with while_open(run):
        locate(run, path, to_write=True)
        content = content_at(run, path)
        if old not in content:
            raise Conflict(f"The old text is not in “{path}”. It must match exactly.")
        if content.find(old) != content.rfind(old):  # `count` would miss matches that overlap.
            raise Conflict(f"The old text is in “{path}” more than once. Include more around it.")
        return file_write(run, path, content.replace(old, new))


def _require_room(run: Run, root: str, name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(f"A file may have {MAX_FILE_BYTES:,} bytes, and this would have {size:,}.")
    others = own_files(run).exclude(root=root, name=name)
    used = others.aggregate(count=Count("pk"), total=Sum("size", default=0))
    if used["count"] >= MAX_FILES:
        raise TooLarge(f"A run may have {MAX_FILES} files. Reuse one of them.")
    if (total := used["total"] + size) > MAX_TOTAL_BYTES:
        raise TooLarge(
            f"A run's files may have {MAX_TOTAL_BYTES:,} bytes in all, and would have {total:,}."
        )
