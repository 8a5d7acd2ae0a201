from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q, QuerySet

from agentsettings.errors import NotFound
from agentsettings.workspaces.access import Actor
from governor.runs.files.models import RunFile
from governor.runs.files.mounts import locate, mounts_of
from governor.runs.models import Run
from profiles.choices import FileRoot


def own_files(run: Run) -> QuerySet[RunFile]:
    """With its thread's `persist`, and whatever its profile now hides from it."""
    return RunFile.objects.filter(Q(run=run) | Q(run=run.thread, root=FileRoot.PERSIST))


def file_for(actor: Actor, file_id: int) -> RunFile:
    is_visible = Exists(Run.objects.visible_to(actor).filter(pk=OuterRef("run")))
    if file := RunFile.objects.filter(is_visible, pk=file_id).first():
        return file
    raise NotFound(f"There is no file {file_id} that you can see.")


def content_at(run: Run, path: str) -> str:
    mount, name = locate(run, path)
    if file := mount.files().filter(name=name).first():
        return file.content
    raise NotFound(f"There is no file “{path}”.")


def files_under(run: Run, prefix: str) -> Iterator[tuple[str, RunFile]]:
    """Each with the path at which the run sees it. Contents load only when they are used."""
    for mount in mounts_of(run):
        for file in mount.files().defer("content"):
            if (path := mount.prefix + file.name).startswith(prefix):
                yield path, file
