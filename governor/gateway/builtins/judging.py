"""What only a judge run is offered."""

from base64 import b64encode
from typing import Any

import mcp_types as types

from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.abilities import JUDGING
from governor.runs.judging.services import EVIDENCE_TOOL, VERDICT_TOOL, evidence_page, verdict_give


@builtin(
    EVIDENCE_TOOL,
    Tier.BASELINE,
    {"page": {"type": "integer", "minimum": 1, "default": 1}},
    needs=JUDGING,
)
def evidence(session: Session, page: int = 1) -> types.CallToolResult:
    """Read a page of the text and pictures that you are to judge."""
    exhibits, pages = evidence_page(session.run, int(page))
    content: list[types.ContentBlock] = [types.TextContent(text=f"Page {page} of {pages}.")]
    for exhibit in exhibits:
        content.append(types.TextContent(text=exhibit.text))
        if exhibit.jpeg:
            data = b64encode(exhibit.jpeg).decode()
            content.append(types.ImageContent(data=data, mime_type="image/jpeg"))
    return types.CallToolResult(content=content)


@builtin(
    VERDICT_TOOL,
    Tier.BASELINE,
    {
        "score": {"type": "number", "description": "1 is the best.", "minimum": 0, "maximum": 1},
        "reason": text("What you saw that decided the score.", 4_000),
    },
    required=["score", "reason"],
    needs=JUDGING,
)
def verdict(session: Session, score: float, reason: str) -> dict[str, Any]:
    """Score the work that you are judging. A verdict is final, so read all the evidence first."""
    verdict_give(session.run, score, reason)
    return {"recorded": True}
