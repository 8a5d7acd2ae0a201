"""The earlier messages of a run's own thread."""

from typing import Any

from agentsettings.errors import NotFound
from capabilities.tools import Tier
from governor.gateway.builtins import excerpts
from governor.gateway.builtins.files import OFFSET, QUERY
from governor.gateway.builtins.registry import builtin
from governor.gateway.sessions import Session
from governor.runs.threads import KINDS, messages_before


@builtin("thread.search", Tier.BASELINE, {"query": QUERY}, required=["query"])
def search_thread(session: Session, query: str) -> dict[str, Any]:
    """Search the tasks and answers of the runs that this one follows, the newest first."""
    messages = messages_before(session.run)
    return excerpts.search(
        (({"run_id": m.run_id, "kind": m.kind}, m.text) for m in messages), query
    )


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
            return place | excerpts.page_of(message.text, int(offset))
    raise NotFound(f"This run's thread has no such earlier {kind}.")
