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
    url: str = Field(
        description="An OTLP/HTTP receiver that takes gzipped JSON. With no path, it gets "
        "`/v1/logs`. A public address must use HTTPS, and a private one needs host "
        "trust."
    )
    headers: dict[str, str] = Field(
        {},
        description="At most 20, of 8,000 characters in all. Their values are never shown again.",
    )
    start: services.Start = Field(
        "resume", description="Where to send from. A new stream that is to `resume` starts now."
    )


class StreamOut(Schema):
    endpoint: str
    header_names: list[str]
    sent_through: int = Field(description="The id of the last event that was delivered.")
    last_sent_at: datetime | None
    failures: int = Field(description="Failed requests in a row. Alert on any above 0.")
    rejected: int = Field(
        description="Records that the receiver took and then dropped. They are not sent again."
    )
    last_error: str
    last_error_at: datetime | None


@router.get("/audit/chain", response=Standing, auth=manage)
def get_chain(request: ApiRequest) -> Standing:
    """How far the log is sealed, and its `head`. `error` says why if sealing has stopped."""
    return verifying.standing_of(request.auth.workspace)


@router.get("/audit/chain/verify", response=Stretch, auth=manage)
def verify_chain(request: ApiRequest, query: Query[VerifyQuery]) -> Stretch:
    """Checks about 10,000 events against their seals.

    Send the reply's `next` as `after` until it is null. Each of `problems` names an `event` or a
    `seal`.
    """
    return verifying.verify(request.auth, after=query.after, head=query.head)


@router.post("/audit/chain/restart", response={204: None}, auth=own)
def restart_chain(request: ApiRequest) -> Status[None]:
    """Drops every seal. The log is sealed again as it now stands, and kept heads stop matching."""
    sealing.chain_restart(request.auth)
    return Status(204, None)


@router.get("/audit/stream", response=StreamOut | None, auth=manage)
def get_stream(request: ApiRequest) -> AuditStream | None:
    """The stream's state, or null if there is none."""
    return services.find_stream(request.auth)


@router.post("/audit/stream", response=StreamOut, auth=own)
def set_stream(request: ApiRequest, body: StreamIn) -> AuditStream:
    """Sends the log to a SIEM, in order and at least once. It replaces any earlier stream.

    A record's event name is `agentsettings.` and the action. Its attributes are the event's fields,
    as `agentsettings.audit.*`, with `detail` as JSON text. `log.record.uid` is the same each time
    that it is sent. Its severity is WARN if the event was denied, over budget, failed or blocked.
    Its resource has `service.name`, `agentsettings.workspace` and `agentsettings.url`.

    If a call's outcome changes later, an `agentsettings.audit.amended` record follows. An
    `agentsettings.audit.sealed` record carries the chain's head, as `agentsettings.audit.head`.

    After any error the events are kept and sent again. To pass over some that the receiver will
    never take, start from `now`.
    """
    return services.stream_set(request.auth, url=body.url, headers=body.headers, start=body.start)


@router.post("/audit/stream/test", response={204: None}, auth=own)
def test_stream(request: ApiRequest) -> Status[None]:
    """Sends one record at once. 409, with the reason, if it does not arrive."""
    services.stream_test(request.auth)
    return Status(204, None)


@router.delete("/audit/stream", response={204: None}, auth=own)
def remove_stream(request: ApiRequest) -> Status[None]:
    services.stream_remove(request.auth)
    return Status(204, None)
