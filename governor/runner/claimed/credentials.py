"""Finding the credentials that a commit adds, by their shape, before anyone else can fetch them."""

import io
import re

from agentsettings.common.masks import credentials_in
from governor.runner.git import Git

# As manuals write a key that is not one.
PLACEHOLDER = re.compile(r"EXAMPLE$|[xX]{12}|0{12}")
CHANGE = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0")
NO_FILE = (b"000000", b"160000")  # Nothing, or a submodule.


def credentials_added(git: Git, commit: str) -> list[str]:
    """The files that get one. A credential that the commit only keeps or moves is not new."""
    changes = CHANGE.findall(git.output("diff-tree", "-r", "-z", "--no-renames", commit))
    old = [blob for mode, _, blob, _, _ in changes if mode not in NO_FILE]
    new = {path: blob for _, mode, _, blob, path in changes if mode not in NO_FILE}
    found = dict(zip(new, _credentials_in(git, list(new.values())), strict=True))
    known = set().union(*_credentials_in(git, old)) if any(found.values()) else set()
    return [path.decode(errors="replace") for path, each in found.items() if each - known]


def _credentials_in(git: Git, blobs: list[bytes]) -> list[set[str]]:
    """Whole files, and binary ones too: a diff leaves out what makes a key recognisable."""
    batch = io.BytesIO(git.output("cat-file", "--batch", stdin=b"\n".join(blobs)))
    texts = (batch.read(int(batch.readline().split()[2]) + 1).decode("latin-1") for _ in blobs)
    return [
        {"".join(each.split()) for each in credentials_in(text) if not PLACEHOLDER.search(each)}
        for text in texts
    ]
