"""Which files a run can reach, and by what paths."""

from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from agentsettings.errors import Forbidden
from governor.runs.files.models import RunFile
from governor.runs.models import Purpose, Run, Source, Status
from profiles.choices import FileRoot, RootAccess
from profiles.run_files import CHILDREN, path_problem
from profiles.schemas import default_file_roots

PARENT = "parent/"
SHARED_WITH_CHILDREN = {FileRoot.PLAN, FileRoot.SUMMARIES}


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
