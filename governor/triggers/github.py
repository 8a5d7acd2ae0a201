"""Reading GitHub's `pull_request` event."""

from urllib.parse import urlsplit

from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, Field, StrictBool

from agentsettings.common.characters import UNSTORABLE
from governor.learning.pull_requests import News
from governor.runs.models.runs import stored_key

USUAL_DEFAULTS = {"main", "master"}


class Repository(BaseModel):
    full_name: str = Field(max_length=300)
    default_branch: str = ""


class Branch(BaseModel):
    ref: str = Field(max_length=255)
    repo: Repository | None = None
    """Null once a fork has been deleted."""


class Pull(BaseModel):
    html_url: str = Field(max_length=500, pattern=r"^https?://[!-~]+$")
    merged: StrictBool | None = None
    created_at: AwareDatetime = Field(default_factory=timezone.now)
    updated_at: AwareDatetime = Field(default_factory=timezone.now)
    closed_at: AwareDatetime | None = None
    head: Branch
    base: Branch


class Account(BaseModel):
    id: int | None = Field(None, ge=0, lt=2**63)


class Event(BaseModel):
    action: str
    pull_request: Pull
    sender: Account | None = None
    repository: Repository | None = None


def news_in(payload: str) -> News | None:
    """None unless it closes or reopens a pull request. Raises ValueError if it is unreadable."""
    event = Event.model_validate_json(payload)
    if event.action not in {"closed", "reopened"}:
        return None
    pull, is_closed = event.pull_request, event.action == "closed"
    head, base = pull.head, pull.base
    host = urlsplit(pull.html_url).netloc
    repository = stored_key(f"https://{host}/{head.repo.full_name}") if head.repo else ""
    at = pull.closed_at if is_closed and pull.closed_at else pull.updated_at
    if UNSTORABLE.search(repository + head.ref):
        raise ValueError("A name cannot be stored.")
    if not all(2000 <= time.year <= timezone.now().year + 1 for time in (pull.created_at, at)):
        raise ValueError("A time is out of range.")
    repositories = filter(None, [head.repo, base.repo, event.repository])
    shared = USUAL_DEFAULTS | {each.default_branch for each in repositories}
    return News(
        url=pull.html_url,
        repository=repository,
        branch="" if head.ref in shared else head.ref,
        merged=bool(pull.merged) if is_closed else None,
        by=str(event.sender.id or "") if event.sender else "",
        opened_at=pull.created_at,
        at=at,
    )
