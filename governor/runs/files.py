"""A run's files, which the server keeps: which it can reach, changing them, and its artifact."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum

from agentsettings.common.errors import Conflict, Forbidden, NotFound, TooLarge
from agentsettings.workspaces.access import Actor, lock_workspace
from governor.runs.models import Closure, Purpose, Run, RunFile, Source, Status
from profiles.access.run_files import CHILDREN, path_problem
from profiles.choices import FileRoot, RootAccess
from profiles.models import Profile
from profiles.schemas import default_file_roots

PARENT = "parent/"
SHARED_WITH_CHILDREN = {FileRoot.PLAN, FileRoot.SUMMARIES}
MAX_FILE_BYTES = 256 * 1024
MAX_TOTAL_BYTES = 4 * 1024 * 1024
MAX_FILES = 200
MAX_ANSWER_LENGTH = 100_000


@dataclass(frozen=True)
class Mount:
    """One root of one run, seen at a prefix."""

    prefix: str
    run_id: int
    root: str
    writable: bool = False

    def files(self) -> QuerySet[RunFile]:
        return RunFile.objects.filter(run_id=self.run_id, root=self.root)


def mounts_of(run: Run) -> list[Mount]:
    mounts = _without_parent(run)
    if run.source == Source.DELEGATION and run.parent_id:
        shared = SHARED_WITH_CHILDREN & _open_roots(run).keys()
        # Read afresh, because a session keeps its run, and the parent's profile may have changed.
        parent = Run.objects.select_related("profile").get(pk=run.parent_id)
        mounts += [
            replace(mount, prefix=PARENT + mount.prefix, writable=False)
            for mount in _without_parent(parent)
            if mount.root in shared
        ]
    return mounts


def locate(run: Run, path: str, *, to_write: bool = False) -> tuple[Mount, str]:
    """The mount that a path lies in, and the file's name there."""
    if problem := path_problem(path):
        raise ValidationError({"path": problem})
    mounts = mounts_of(run)
    around = [mount for mount in mounts if path.startswith(mount.prefix)]
    if not around:
        roots = ", ".join(mount.prefix for mount in mounts if CHILDREN not in mount.prefix)
        raise Forbidden(f"“{path}” is not in a root that this run can see: {roots or 'none'}.")
    mount = max(around, key=lambda mount: len(mount.prefix))
    if to_write and path.startswith(CHILDREN):
        raise Forbidden(f"{CHILDREN} is read-only: it holds what this run's children wrote.")
    if to_write and not mount.writable:
        raise Forbidden(f"{mount.prefix} is read-only for this run.")
    return mount, path.removeprefix(mount.prefix)


def own_files(run: Run) -> QuerySet[RunFile]:
    """Includes its thread's `persist` root, and the roots that its profile now hides from it."""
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


def artifact_of(run: Run) -> str:
    return run.plan.get("required_artifact") or (run.profile or Profile()).output_artifact


def artifact_commit(run: Run, path: str, *, append: bool) -> int:
    """Makes the file the run's answer, and returns its length. Later edits change nothing."""
    if path.startswith(PARENT):
        raise Forbidden("A run commits only its own answer, never its parent's.")
    if path != artifact_of(run):
        raise Forbidden(f"Only the output artifact, {artifact_of(run)}, can be committed.")
    with while_open(run):
        locate(run, path, to_write=True)
        answer = content_at(run, path)
        if not answer.strip():
            raise Conflict(f"“{path}” is empty.")
        if append and (earlier := committed_by(run)):
            answer = f"{earlier.rstrip()}\n\n{answer}"
        if len(answer) > MAX_ANSWER_LENGTH:
            raise TooLarge(
                f"An answer may have {MAX_ANSWER_LENGTH:,} characters, "
                f"and this would have {len(answer):,}."
            )
        Run.objects.filter(pk=run.pk).update(answer=answer)
    return len(answer)


def files_close(run: Run) -> bool:
    """Returns whether anything was committed. A run that still has to commit stays open."""
    with while_open(run):
        has_committed = bool(committed_by(run))
        if not has_committed and (path := run.plan.get("required_artifact")):
            raise Conflict(f"Nothing is committed, so this run would fail. {how_to_commit(path)}")
        Closure.objects.update_or_create(run=run, defaults={"claims": run.claims.count()})
    return has_committed


def committed_by(run: Run) -> str:
    return Run.objects.values_list("answer", flat=True).get(pk=run.pk)


def how_to_commit(path: str) -> str:
    return f"Write your answer to {path} with workspace.write_file, then call workspace.commit."


def _without_parent(run: Run) -> list[Mount]:
    roots = _open_roots(run)
    mounts = [
        Mount(f"{root}/", run.thread if root == FileRoot.PERSIST else run.pk, root, writable)
        for root, writable in roots.items()
    ]
    if FileRoot.SUMMARIES in roots:
        # Work that is waiting for its review, or that failed it, is not a result.
        children = run.children.filter(source=Source.DELEGATION, status=Status.SUCCEEDED)
        mounts += [
            Mount(f"{CHILDREN}{child.pk}/", child.pk, FileRoot.SUMMARIES)
            for child in children.select_related("profile").order_by("pk")
            if FileRoot.SUMMARIES in _open_roots(child)
        ]
    return mounts


def _open_roots(run: Run) -> dict[str, bool]:
    """Whether each root that is not hidden is writable."""
    if run.purpose == Purpose.JUDGE or run.lost_its_profile:
        return {}
    access = run.profile.file_roots if run.profile else default_file_roots()
    return {
        root: access[root] == RootAccess.WRITABLE
        for root in FileRoot.values
        if access[root] != RootAccess.HIDDEN
    }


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
