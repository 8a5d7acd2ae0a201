"""A run's files, which the server keeps. They are not the project's."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from capabilities.tools import Tier
from governor.gateway.builtins import excerpts
from governor.gateway.builtins.registry import Handler, builtin, text
from governor.gateway.sessions import Session
from governor.runs.files import artifacts, services
from governor.runs.files.mounts import mounts_of
from governor.runs.files.selectors import content_at, files_under
from profiles.policy.access import RUN_FILES
from profiles.run_files import MAX_PATH_LENGTH

FILES_PER_PAGE = 200
PATH = text("A root and a name, such as scratch/notes.md.", MAX_PATH_LENGTH)
# A file seen through a parent or a child has a longer path than its writer gave it.
SEEN_PATH = PATH | {"maxLength": 2 * MAX_PATH_LENGTH}
PREFIX = {"type": "string", "description": "Only paths that start with this, such as plan/."}
OFFSET = {"type": "integer", "minimum": 0, "maximum": 1_000_000}
QUERY = text("Plain text, matched in any letter case.", 200)


def file_tool(
    name: str, arguments: dict[str, Any] | None = None, required: Sequence[str] = ()
) -> Callable[[Handler], Handler]:
    return builtin(name, Tier.BASELINE, arguments, required=required, needs=RUN_FILES)


@file_tool("workspace.list_files", {"prefix": PREFIX, "offset": OFFSET})
def list_files(session: Session, prefix: str = "", offset: int = 0) -> dict[str, Any]:
    """List this run's roots and files. They are kept on the server, apart from the project's.

    persist/ carries over to follow-ups. A subagent's summaries/ go to its parent.
    """
    run, end = session.run, int(offset) + FILES_PER_PAGE
    files = list(islice(files_under(run, prefix), int(offset), end + 1))
    return {
        "roots": {m.prefix: "writable" if m.writable else "read-only" for m in mounts_of(run)},
        "output_artifact": artifacts.artifact_of(run),
        "files": [{"path": path, "bytes": file.size} for path, file in files[:FILES_PER_PAGE]],
        "next_offset": end if len(files) > FILES_PER_PAGE else None,
    }


@file_tool("workspace.search_files", {"query": QUERY, "prefix": PREFIX}, required=["query"])
def search_files(session: Session, query: str, prefix: str = "") -> dict[str, Any]:
    """Search this run's files, not the project's."""
    files = files_under(session.run, prefix)
    return excerpts.search((({"path": path}, file.content) for path, file in files), query)


@file_tool("workspace.read_file", {"path": SEEN_PATH, "offset": OFFSET}, required=["path"])
def read_file(session: Session, path: str, offset: int = 0) -> dict[str, Any]:
    """Read one of this run's files, a page at a time."""
    return excerpts.page_of(content_at(session.run, path), int(offset))


@file_tool(
    "workspace.write_file",
    {"path": PATH, "content": {"type": "string"}},
    required=["path", "content"],
)
def write_file(session: Session, path: str, content: str) -> dict[str, Any]:
    """Create or replace one of this run's files. It does not touch the project."""
    return {"bytes": services.file_write(session.run, path, content)}


@file_tool(
    "workspace.apply_patch",
    {
        "path": PATH,
        "old": text("Text that is in the file exactly once.", services.MAX_FILE_BYTES),
        "new": {"type": "string"},
    },
    required=["path", "old", "new"],
)
def apply_patch(session: Session, path: str, old: str, new: str) -> dict[str, Any]:
    """Replace a piece of text in one of this run's files."""
    return {"bytes": services.file_patch(session.run, path, old, new)}


@file_tool(
    "workspace.commit",
    {
        "path": text("The output artifact, which is the default.", MAX_PATH_LENGTH),
        "mode": {"type": "string", "enum": ["replace", "append"]},
    },
)
def commit(session: Session, path: str = "", mode: str = "replace") -> dict[str, Any]:
    """Make the output artifact this run's answer, in place of your last message. Not git."""
    path = path or artifacts.artifact_of(session.run)
    return {"answer_length": artifacts.artifact_commit(session.run, path, append=mode == "append")}


@file_tool("workspace.finish")
def finish(session: Session) -> dict[str, Any]:
    """Close this run's files to any more changes, once its answer is committed. Then stop."""
    return {"closed": True, "committed": artifacts.files_close(session.run)}
