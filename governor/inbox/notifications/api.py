from datetime import datetime
from typing import Any

from ninja import Query, Router, Schema

from agentsettings.api import ApiRequest, Page, Window
from governor.inbox.notifications.models import Service

router = Router(tags=["notifications"])


class ChannelOut(Schema):
    name: str
    service: Service
    last_tried_at: datetime | None
    last_error: str


@router.get("/channels", response=Page[ChannelOut])
def list_channels(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    return window.of(request.auth.workspace.channels.all())
