from datetime import datetime
from typing import Any

from ninja import Field, Query, Router, Schema

from agentsettings.api import ApiRequest, Page, Window
from governor.runs.chat.services import visible_links

router = Router(tags=["chat"])


class SlackLinkOut(Schema):
    person: str = Field(alias="person.email")
    team_id: str
    user_id: str
    created_at: datetime


@router.get("/slack-links", response=Page[SlackLinkOut])
def list_slack_links(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(visible_links(request.auth))
