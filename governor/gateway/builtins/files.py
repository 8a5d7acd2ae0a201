"""Reading and writing a run's own texts: its files, and the earlier messages of its thread."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from agentsettings.common.errors import NotFound
from capabilities.tools import Tier
from governor.gateway.builtins.registry import Handler, builtin, text
from governor.gateway.sessions import Session
from governor.runs import files
from governor.runs.planning.threads import KINDS, messages_before
from profiles.access.run_files import MAX_PATH_LENGTH
from profiles.policy.access import RUN_FILES

PAGE_LENGTH = 16_000
MAX_MATCHES = 30
AROUND_A_MATCH = 100
FILES_PER_PAGE = 200

PATH = text("A root and a name, such as scratch/notes.md.", MAX_PATH_LENGTH)
# A parent's or a child's file is read under a prefix, which makes its path longer.
SEEN_PATH = PATH | {"maxLength": 2 * MAX_PATH_LENGTH}
PREFIX = {"type": "string", "description": "Only paths that start with this, such as plan/."}
OFFSET = {"type": "integer", "minimum": 0, "maximum": 1_000_000}
QUERY = text("Plain text, matched in any letter case.", 200)


def _file_tool(
    name: str, arguments: dict[str, Any] | None = None, required: Sequence[str] = ()
) -> Callable[[Handler], Handler]:
    return builtin(name, Tier.BASELINE, arguments, required=required, needs=RUN_FILES)


@_file_tool("workspace.list_files", {"prefix": PREFIX, "offset": OFFSET})
def list_files(session: Session, prefix: str = "", offset: int = 0) -> dict[str, Any]:
    """List this run's roots and files. They are kept on the server, apart from the project's.

    persist/ carries over to follow-ups. A subagent's summaries/ go to its parent.
    """
    run, end = session.run, int(offset) + FILES_PER_PAGE
    found = list(islice(files.files_under(run, prefix), int(offset), end + 1))
    return {
        "roots": {
            m.prefix: "writable" if m.writable else "read-only" for m in files.mounts_of(run)
        },
        "output_artifact": files.artifact_of(run),
        "files": [{"path": path, "bytes": file.size} for path, file in found[:FILES_PER_PAGE]],
        "next_offset": end if len(found) > FILES_PER_PAGE else None,
    }


@_file_tool("workspace.search_files", {"query": QUERY, "prefix": PREFIX}, required=["query"])
def search_files(session: Session, query: str, prefix: str = "") -> dict[str, Any]:
    """Search this run's files, not the project's."""
    found = files.files_under(session.run, prefix)
    return _search((({"path": path}, file.content) for path, file in found), query)


@_file_tool("workspace.read_file", {"path": SEEN_PATH, "offset": OFFSET}, required=["path"])
def read_file(session: Session, path: str, offset: int = 0) -> dict[str, Any]:
    """Read one of this run's files, a page at a time."""
    return _page_of(files.content_at(session.run, path), int(offset))


@_file_tool(
    "workspace.write_file",
    {"path": PATH, "content": {"type": "string"}},
    required=["path", "content"],
)
def write_file(session: Session, path: str, content: str) -> dict[str, Any]:
    """Create or replace one of this run's files. It does not touch the project."""
    return {"bytes": files.file_write(session.run, path, content)}


@_file_tool(
    "workspace.apply_patch",
    {
        "path": PATH,
        "old": text("Text that is in the file exactly once.", files.MAX_FILE_BYTES),
        "new": {"type": "string"},
    },
    required=["path", "old", "new"],
)
def apply_patch(session: Session, path: str, old: str, new: str) -> dict[str, Any]:
    """Replace a piece of text in one of this run's files."""
    return {"bytes": files.file_patch(session.run, path, old, new)}


@_file_tool(
    "workspace.commit",
    {
        "path": text("The output artifact, which is the default.", MAX_PATH_LENGTH),
        "mode": {"type": "string", "enum": ["replace", "append"]},
    },
)
def commit(session: Session, path: str = "", mode: str = "replace") -> dict[str, Any]:
    """Make the output artifact this run's answer, in place of your last message. Not git."""
    path = path or files.artifact_of(session.run)
    return {"answer_length": files.artifact_commit(session.run, path, append=mode == "append")}


@_file_tool("workspace.finish")
def finish(session: Session) -> dict[str, Any]:
    """Close this run's files to any more changes, once its answer is committed. Then stop."""
    return {"closed": True, "committed": files.files_close(session.run)}


@builtin("thread.search", Tier.BASELINE, {"query": QUERY}, required=["query"])
def search_thread(session: Session, query: str) -> dict[str, Any]:
    """Search the tasks and answers of the runs that this one follows, the newest first."""
    messages = messages_before(session.run)
    return _search((({"run_id": m.run_id, "kind": m.kind}, m.text) for m in messages), query)


@builtin(
    "thread.read",
    Tier.BASELINE,
    {
        "run_id": {"type": "integer", "description": "By default, the latest."},
        "kind": {"type": "string", "enum": KINDS},
        "offset": OFFSET,
    },
    required=["kind"],
)
def read_thread(
    session: Session, kind: str, run_id: int | None = None, offset: int = 0
) -> dict[str, Any]:
    """Read the task or the answer of a run that this one follows, a page at a time."""
    messages = (message for message in messages_before(session.run) if message.kind == kind)
    for message in messages:
        if run_id in {None, message.run_id}:
            older = next(messages, None)
            place = {"run_id": message.run_id, "older_run_id": older and older.run_id}
            return place | _page_of(message.text, int(offset))
    raise NotFound(f"This run's thread has no such earlier {kind}.")


def _page_of(text: str, offset: int) -> dict[str, Any]:
    end = offset + PAGE_LENGTH
    return {
        "text": text[offset:end],
        "length": len(text),
        "next_offset": end if end < len(text) else None,
    }


def _search(texts: Iterable[tuple[dict[str, Any], str]], query: str) -> dict[str, Any]:
    """Each text is paired with where it is, such as its path, which its matches repeat."""
    matches = list(islice(_matches(texts, query), MAX_MATCHES + 1))
    return {"matches": matches[:MAX_MATCHES], "has_more": len(matches) > MAX_MATCHES}


def _matches(texts: Iterable[tuple[dict[str, Any], str]], query: str) -> Iterator[dict[str, Any]]:
    pattern = re.compile(re.escape(query), re.IGNORECASE)
    for place, content in texts:
        for match in pattern.finditer(content):
            start, end = match.span()
            excerpt = content[max(start - AROUND_A_MATCH, 0) : end + AROUND_A_MATCH]
            yield place | {"offset": start, "excerpt": excerpt}
