from decimal import Decimal
from typing import Annotated, Any

import ninja
from ninja import Query, Router, Schema
from pydantic import Field

from agentsettings.web.api import Input, Page, Window
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.endpoints import ApiRequest, Token
from governor.runs.models import Cap, CapScope
from governor.runs.usage.caps import Standing, standing_of, standings_of
from governor.spend.caps import services

router = Router(tags=["caps"])
manage = Token(Right.MANAGE)

Dollars = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]


class CapChanges(Input):
    monthly_usd: Dollars = 0

    @property
    def amount(self) -> Decimal:
        return Decimal(str(self.monthly_usd))


class CapIn(CapChanges):
    monthly_usd: Dollars
    scope: CapScope
    name: str | None = Field(
        None, max_length=254, description="The team's or project's, or the person's address."
    )


class CapOut(Schema):
    id: int
    scope: CapScope
    name: str | None
    monthly_usd: float
    spent_usd: float = Field(description="In this month.")
    reached: bool
    unpriced_runs: int = Field(description="This month's runs whose whole cost it cannot count.")


@router.get("/caps", response=Page[CapOut])
def list_caps(request: ApiRequest, window: Query[Window]) -> dict[str, Any]:
    """A member sees the caps that can bind them, and admins see all."""
    found = window.of(Cap.objects.visible_to(request.auth))
    standings = standings_of(request.auth.workspace.pk, found["items"])
    return found | {"items": list(map(_described, found["items"], standings))}


@router.post("/caps", response={201: CapOut}, auth=manage)
def create_cap(request: ApiRequest, body: CapIn) -> ninja.Status[CapOut]:
    """Limits each calendar month's spend, in UTC. What this month has cost already counts."""
    cap = services.cap_create(
        request.auth, scope=body.scope.value, name=body.name, monthly_usd=body.amount
    )
    return ninja.Status(201, _described(cap))


@router.get("/caps/{int:cap_id}", response=CapOut)
def read_cap(request: ApiRequest, cap_id: int) -> CapOut:
    return _described(services.get_cap(request.auth, cap_id))


@router.patch("/caps/{int:cap_id}", response=CapOut, auth=manage)
def update_cap(request: ApiRequest, cap_id: int, body: CapChanges) -> CapOut:
    """Once it is raised, the sessions that it had stopped go on. Cancelled runs do not."""
    if not body.model_fields_set:
        return read_cap(request, cap_id)
    return _described(services.cap_update(request.auth, cap_id, monthly_usd=body.amount))


@router.delete("/caps/{int:cap_id}", response={204: None}, auth=manage)
def delete_cap(request: ApiRequest, cap_id: int) -> ninja.Status[None]:
    services.cap_delete(request.auth, cap_id)
    return ninja.Status(204, None)


def _described(cap: Cap, standing: Standing | None = None) -> CapOut:
    standing = standing or standing_of(cap)
    return CapOut(
        id=cap.pk,
        scope=CapScope(cap.scope),
        name=cap.name,
        monthly_usd=float(cap.monthly_usd),
        spent_usd=float(standing.used),
        reached=standing.is_reached,
        unpriced_runs=standing.spent.unpriced_runs,
    )
