"""Which run files a profile reaches, and what their paths may be."""

from collections.abc import Iterator

from profiles.choices import FileRoot, Presentation, RootAccess
from profiles.models import Profile

MAX_PATH_LENGTH = 200
# Where a run finds what its children wrote to their own summaries.
CHILDREN = f"{FileRoot.SUMMARIES}/children/"


def file_reach(profile: Profile) -> frozenset[str]:
    roots = profile.file_roots.items()
    return frozenset(
        [f"reading run files in {root}/" for root, can in roots if can != RootAccess.HIDDEN]
        + [f"writing run files in {root}/" for root, can in roots if can == RootAccess.WRITABLE]
    )


def path_problem(path: str) -> str | None:
    """Nothing is normalised, so a file has one spelling and no path leaves its root."""
    segments = path.split("/")
    if "\\" in path or not path.isprintable():
        return "A path cannot contain backslashes or control characters."
    if {"", ".", ".."} & {segment.strip() for segment in segments}:
        return "A path cannot leave its root: no leading /, and no empty, . or .. segments."
    if len(segments) < 2:
        return "A path is a root and a name, such as scratch/notes.md."
    return None


def artifact_problems(draft: Profile) -> Iterator[tuple[str, str]]:
    path = draft.output_artifact
    root = path.partition("/")[0]
    is_required = draft.presentation == Presentation.FOREGROUND
    if problem := path_problem(path):
        yield "output_artifact", problem
    elif root not in FileRoot.values:
        yield "output_artifact", f"Start with one of the roots: {', '.join(FileRoot.values)}."
    elif path.startswith(CHILDREN):
        yield "output_artifact", f"{CHILDREN} is kept for the run's children."
    elif is_required and draft.file_roots[root] != RootAccess.WRITABLE:
        yield "output_artifact", f"A foreground run must write this, so make {root} writable."
