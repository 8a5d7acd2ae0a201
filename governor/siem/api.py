"""The API's routes for the audit log's chain and stream."""

from datetime import datetime

from ninja import Field, Query, Router, Schema, Status

from agentsettings.web.api import Input
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.chain import sealing, verifying
from agentsettings.workspaces.chain.verifying import Standing, Stretch
from agentsettings.workspaces.endpoints import ApiRequest, Token
from agentsettings.workspaces.models import AuditStream
from governor.siem import services

router = Router(tags=["audit"])
manage, own = Token(Right.MANAGE), Token(Right.OWN)


class VerifyQuery(Schema):
    after: int = Field(0, ge=0, lt=2**63, description="The last reply's `next`.")
    head: str = Field("", pattern=r"^([0-9]{1,18}:[0-9a-f]{64})?$", description="One you kept.")


class StreamIn(Input):
    url: str
    headers: dict[str, str] = {}
    start: services.Start = "resume"


class StreamOut(Schema):
    endpoint: str
    header_names: list[str]
    sent_through: int
    last_sent_at: datetime | None
    failures: int
    rejected: int
    last_error: str
    last_error_at: datetime | None


@router.get("/audit/chain", response=Standing, auth=manage)
def get_chain(request: ApiRequest) -> Standing:
    return verifying.standing_of(request.auth.workspace)


@router.get("/audit/chain/verify", response=Stretch, auth=manage)
def verify_chain(request: ApiRequest, query: Query[VerifyQuery]) -> Stretch:
    """Checks about 10,000 events against their seals."""
    return verifying.verify(request.auth, after=query.after, head=query.head)


@router.post("/audit/chain/restart", response={204: None}, auth=own)
def restart_chain(request: ApiRequest) -> Status[None]:
    """Drops every seal. The log is sealed again as it now stands, and kept heads stop matching."""
    sealing.chain_restart(request.auth)
    return Status(204, None)


@router.get("/audit/stream", response=StreamOut | None, auth=manage)
def get_stream(request: ApiRequest) -> AuditStream | None:
    return services.find_stream(request.auth)


@router.post("/audit/stream", response=StreamOut, auth=own)
def set_stream(request: ApiRequest, body: StreamIn) -> AuditStream:
    return services.stream_set(request.auth, url=body.url, headers=body.headers, start=body.start)


@router.post("/audit/stream/test", response={204: None}, auth=own)
def test_stream(request: ApiRequest) -> Status[None]:
    services.stream_test(request.auth)
    return Status(204, None)


@router.delete("/audit/stream", response={204: None}, auth=own)
def remove_stream(request: ApiRequest) -> Status[None]:
    services.stream_remove(request.auth)
    return Status(204, None)
