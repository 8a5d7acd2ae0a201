"""Answering a SCIM request (RFC 7644). scim2-models reads, patches and filters the resources."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic
import scim2_models as scim
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from scim2_models import Context, ScimPolicy
from scim2_models.path import (
    CompareOperator,
    Comparison,
    FilterNode,
    LogicalExpr,
    LogicalOperator,
    ValuePath,
)

from agentsettings.common.errors import NotFound, Refusal, TooLarge, explain
from agentsettings.common.validation import parse_json, require_storable
from agentsettings.workspaces.access import Actor, lock_workspace
from agentsettings.workspaces.scim import patching
from agentsettings.workspaces.scim.resources import Group, Groups, User, Users, as_id
from agentsettings.workspaces.scim.services import Taken

MEDIA_TYPE = "application/scim+json"
PAGE_SIZE = 200
MOST_SCANNED = 1_000
MOST_OPERATIONS = 1_000
LONGEST_FILTER = 1_000
# Entra asks this before it sets a manager, which we do not keep. An error would fail that user.
OF_MANAGER = re.compile(r'id eq "[^"]*" and manager eq "[^"]*"', re.IGNORECASE)

STORES: dict[str, type[Users | Groups]] = {"Users": Users, "Groups": Groups}
SERVICE = scim.ScimProvider(
    models=[User, Group],
    config=scim.ServiceProviderConfig(
        patch=scim.Patch(supported=True),
        filter=scim.Filter(supported=True, max_results=PAGE_SIZE),
        bulk=scim.Bulk(supported=False, max_operations=0, max_payload_size=0),
        change_password=scim.ChangePassword(supported=False),
        sort=scim.Sort(supported=False),
        etag=scim.ETag(supported=False),
        authentication_schemes=[
            scim.AuthenticationScheme(
                type=scim.AuthenticationScheme.Type.oauthbearertoken,
                name="SCIM token",
                description="A workspace owner issues it under People → Members.",
            )
        ],
    ),
    # Providers send attributes that we do not keep. Entra also needs the other two.
    policy=ScimPolicy(
        unknown=ScimPolicy.Unknown.ignore,
        remove_value_as_filter=ScimPolicy.RemoveValue.apply,
        unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
    ),
)


class NotAllowed(Refusal):
    status = 405


def answer(request: HttpRequest, provider: Actor, base_url: str, path: str) -> HttpResponse:
    try:
        with SERVICE:
            return Exchange(request, provider, base_url).route(path)
    except scim.SCIMException as error:
        return _failure(error.to_error())
    except pydantic.ValidationError as error:
        return _failure(scim.Error.from_validation_errors(error)[0])
    except ValidationError as error:
        return _failure(scim.Error(status=400, scim_type="invalidValue", detail=explain(error)))
    except Refusal as error:
        kind = "uniqueness" if isinstance(error, Taken) else None
        return _failure(scim.Error(status=error.status, scim_type=kind, detail=str(error)))


@dataclass
class Exchange:
    request: HttpRequest
    provider: Actor
    base_url: str

    def route(self, path: str) -> HttpResponse:
        endpoint, _, key = path.strip("/").partition("/")
        if endpoint == ".search" and self.request.method == "POST":
            return self._search([kind(self.provider, self.base_url) for kind in STORES.values()])
        if endpoint not in STORES:
            return self._describe(endpoint, key)
        store = STORES[endpoint](self.provider, self.base_url)
        match self.request.method, key:
            case ("GET", "") | ("POST", ".search"):
                return self._search([store])
            case "GET", _:
                return self._show(store, _row(store, key), Context.RESOURCE_QUERY_RESPONSE)
            case "POST", "":
                return self._create(store)
            case "PUT" | "PATCH" | "DELETE", _ if key:
                with transaction.atomic():  # Nobody else writes between the reading and the saving.
                    lock_workspace(self.provider.workspace.pk)
                    return self._change(store, _row(store, key))
        raise NotAllowed(f"This address does not take {self.request.method}.")

    def _create(self, store: Any) -> HttpResponse:
        sent = store.model.model_validate(self._body(), scim_ctx=Context.RESOURCE_CREATION_REQUEST)
        with transaction.atomic():
            row = store.save(None, sent)
            response = self._show(store, row, Context.RESOURCE_CREATION_RESPONSE, status=201)
        response["Location"] = f"{self.base_url}/{store.model.__name__}s/{row.scim_id}"
        return response

    def _change(self, store: Any, row: Any) -> HttpResponse:
        if self.request.method == "DELETE":
            store.delete(row)
            return HttpResponse(status=204)
        if self.request.method == "PUT":
            context = Context.RESOURCE_REPLACEMENT_REQUEST
            resource = store.model.model_validate(self._body(), scim_ctx=context)
        else:
            resource = store.read(row)
            patching.patch(resource, _within_limits(patching.spelt_out(self._body())))
        saved = store.save(row, resource)
        return self._show(store, saved, Context.RESOURCE_REPLACEMENT_RESPONSE)

    def _show(self, store: Any, row: Any, context: Context, status: int = 200) -> HttpResponse:
        wanted = scim.ResponseParameters[store.model].model_validate(self._query())
        resource = store.read(store.rows().get(pk=row.pk))
        return _reply(resource.model_dump(scim_ctx=context, response_parameters=wanted), status)

    def _search(self, stores: Sequence[Any]) -> HttpResponse:
        models = stores[0].model if len(stores) == 1 else User | Group
        asked = self._body() if self.request.method == "POST" else self._query()
        if OF_MANAGER.fullmatch(str(asked.get("filter"))):
            return _list([], 0)
        search = scim.SearchRequest[models].model_validate(asked)  # type: ignore[valid-type]
        start = min(search.start_index_0 or 0, 2**31)
        count = PAGE_SIZE if search.count is None else min(search.count, PAGE_SIZE)
        total, page = 0, list[dict[str, Any]]()
        for store in stores:
            rows = _matching(store, search.filter) if search.filter else store.rows()
            first = max(start - total, 0)
            for row in rows[first : first + count - len(page)]:
                context = Context.RESOURCE_QUERY_RESPONSE
                page.append(
                    store.read(row).model_dump(scim_ctx=context, response_parameters=search)
                )
            total += rows.count()
        return _list(page, total, start)

    def _describe(self, endpoint: str, key: str) -> HttpResponse:
        described: dict[str, Sequence[Any]] = {
            "ServiceProviderConfig": [SERVICE.config],
            "ResourceTypes": SERVICE.resource_types,
            "Schemas": SERVICE.schemas,
        }
        found = [
            each.model_dump(scim_ctx=Context.RESOURCE_QUERY_RESPONSE)
            for each in described.get(endpoint, ())
            if key in ("", each.id)
        ]
        if not found:
            raise NotFound("There is nothing at this address.")
        if self.request.method != "GET":
            raise NotAllowed("This address takes only GET.")
        if "filter" in self.request.GET:
            raise scim.ForbiddenException(detail="This address takes no filter.")
        is_one = key or endpoint == "ServiceProviderConfig"
        return _reply(found[0]) if is_one else _list(found, len(found))

    def _query(self) -> dict[str, Any]:
        return _within_limits(self.request.GET.dict())

    def _body(self) -> dict[str, Any]:
        try:
            body = parse_json(self.request.body)
        except ValidationError as error:
            raise scim.InvalidSyntaxException(detail=explain(error)) from None
        if not isinstance(body, dict):
            raise scim.InvalidSyntaxException(detail="The request body must be a JSON object.")
        return _within_limits(body)


def _within_limits(sent: dict[str, Any]) -> dict[str, Any]:
    """Checked before anything is parsed. SCIM's keys may be in any case."""
    for key, value in sent.items():
        if key.lower() in ("filter", "path") and len(str(value)) > LONGEST_FILTER:
            raise TooLarge(f"A filter or a path may have {LONGEST_FILTER:,} characters.")
        if key.lower() == "operations" and isinstance(value, list):
            if len(value) > MOST_OPERATIONS:
                raise TooLarge(f"A request may have {MOST_OPERATIONS:,} operations.")
            for operation in (each for each in value if isinstance(each, dict)):
                _within_limits(operation)
    return sent


def _row(store: Users | Groups, key: str) -> Any:
    if (scim_id := as_id(key)) and (row := store.rows().filter(scim_id=scim_id).first()):
        return row
    raise NotFound(f"There is no such {store.model.__name__.lower()}.")


def _matching(store: Any, wanted: scim.ScimFilter[Any]) -> QuerySet:
    """The database answers what providers ask. Any other filter has to read the rows."""
    rows: QuerySet = store.rows()
    for name, value in _equalities(wanted.ast):
        require_storable(value)
        if name == "id":
            rows = rows.filter(scim_id__in=[as_id(value)])
        elif name == "emails" and isinstance(store, Users):
            if value.isascii() and '"' not in value and "\\" not in value:  # As JSON stores it.
                rows = rows.filter(attributes__emails__icontains=value)
        elif lookup := store.lookups.get(name):
            rows = rows.filter(**{lookup: value.lower() if name == "username" else value})
    if rows.count() > MOST_SCANNED:
        raise scim.TooManyException(
            detail="Filter by id, externalId, userName, emails or displayName."
        )
    return rows.filter(pk__in=[row.pk for row in rows if wanted.match(store.read(row))])


def _equalities(node: FilterNode) -> Iterator[tuple[str, str]]:
    """What every match must equal, by attribute."""
    if isinstance(node, LogicalExpr) and node.op is LogicalOperator.and_:
        for term in node.terms:
            yield from _equalities(term)
    elif isinstance(node, ValuePath):
        name = node.attr_path.attr.lower()
        yield from ((name, value) for _, value in _equalities(node.val_filter))
    elif (
        isinstance(node, Comparison)
        and node.op is CompareOperator.eq
        and isinstance(node.value, str)
    ):
        yield node.attr_path.attr.lower(), node.value


def _list(resources: list[dict[str, Any]], total: int, start: int = 0) -> HttpResponse:
    return _reply(
        {
            "schemas": [str(scim.ListResponse.__schema__)],
            "totalResults": total,
            "startIndex": start + 1,
            "itemsPerPage": len(resources),
            "Resources": resources,
        }
    )


def _failure(error: scim.Error) -> HttpResponse:
    return _reply(error.model_dump(), error.status or 400)


def _reply(body: dict[str, Any], status: int = 200) -> HttpResponse:
    return JsonResponse(body, status=status, content_type=MEDIA_TYPE)
