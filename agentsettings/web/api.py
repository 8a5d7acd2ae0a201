"""What every API route shares: strict input, lists and errors."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from itertools import islice
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from ninja import NinjaAPI, Router, Schema, errors
from ninja.constants import NOT_SET
from ninja.operation import Operation
from ninja.params.models import ParamModel
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import BaseModel, ConfigDict, Field

from agentsettings.common.errors import Blocked, Refusal, explain
from agentsettings.common.validation import parse_json

MAX_PROBLEMS = 50

Item = TypeVar("Item")

# Most routes are never called in a worker's life, and their validators would take 4 MB.
_BASES: list[type[BaseModel]] = [Schema, *ParamModel.__subclasses__()]
for _base in _BASES:
    _base.model_config["defer_build"] = True


class Input(Schema):
    """A misspelt key is an error, never a setting that is silently ignored."""

    model_config = ConfigDict(extra="forbid")


class Page(Schema, Generic[Item]):
    items: list[Item]
    count: int


class Slice(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=2**31)


class Window(Slice):
    def of(self, rows: QuerySet | Sequence[Any]) -> dict[str, Any]:
        count = rows.count() if isinstance(rows, QuerySet) else len(rows)
        end = min(self.offset + self.limit, count)  # With no matches, no second query runs.
        return {"items": list(rows[self.offset : end]), "count": count}


class Feed(Schema, Generic[Item]):
    """A page of a history, newest first."""

    items: list[Item]
    count: int | None
    older: int | None = Field(description="The `before` of the next page, if there may be one.")


class Cursor(Slice):
    before: int | None = Field(None, ge=1, le=2**63 - 1)
    count: bool = Field(True, description="Counting reads every match, so it slows as they grow.")

    def of(self, rows: QuerySet) -> dict[str, Any]:
        earlier = rows.filter(pk__lt=self.before) if self.before else rows
        found = list(earlier.order_by("-pk")[self.offset : self.offset + self.limit + 1])
        items = found[: self.limit]
        return {
            "items": items,
            "count": earlier.count() if self.count else None,
            "older": items[-1].pk if len(found) > self.limit else None,
        }


class JsonObjectParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        body = parse_json(request.body)
        if not isinstance(body, dict):
            raise ValidationError("The request body must be a JSON object.")
        return body


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Ninja's default names the module, so moving code would break generated clients."""
        return operation.view_func.__name__


def create_api(routers: Sequence[Router], auth: HttpBearer) -> NinjaAPI:
    api = Api(
        title="Agent Settings",
        version="1",
        urls_namespace="api",
        auth=auth,
        parser=JsonObjectParser(),
        docs_url=None,
    )
    for router in routers:
        for operation in _operations_of(router):
            # A webhook has no token, and its sender may add parameters of its own.
            if operation.auth_param is not None:
                operation.view_func = _with_strict_parameters(operation)
            _say_who_may_call(operation, auth)
        api.add_router("", router)
    api.exception_handler(Refusal)(_refused)
    api.exception_handler(ValidationError)(_invalid)
    api.exception_handler(errors.ValidationError)(_malformed)
    api.exception_handler(errors.HttpError)(_unreadable)
    api.exception_handler(errors.AuthenticationError)(_unauthenticated)
    return api


def _operations_of(router: Router) -> Iterator[Operation]:
    for mount in router.build_routers(""):
        for path in mount.template.path_operations.values():
            yield from path.operations


def _say_who_may_call(operation: Operation, default: HttpBearer) -> None:
    auth = default if operation.auth_param is NOT_SET else operation.auth_param
    if requirement := getattr(auth, "requirement", ""):
        operation.description = f"{operation.description or ''}\n\n{requirement}".lstrip()


def _with_strict_parameters(operation: Operation) -> Callable[..., Any]:
    """Ninja drops parameters that it does not know, so a misspelt filter would list everything."""
    view = operation.view_func
    # For each source, the names that it takes and whether each may be repeated.
    known: dict[str, dict[str, bool]] = {"query": {}, "form": {}}
    for model in operation.models:  # Undocumented, so pyproject.toml caps Ninja's version.
        if (names := known.get(model.__ninja_param_source__)) is not None:
            lists = model.__ninja_collection_fields__
            names |= {name: name in lists for name in model.__ninja_flatten_map__}

    @wraps(view)
    def strict_view(request: HttpRequest, **arguments: Any) -> Any:
        _require_known(request.GET, known["query"])
        if known["form"]:
            _require_known(request.POST, known["form"])
        return view(request, **arguments)

    return strict_view


def _require_known(sent: QueryDict, known: dict[str, bool]) -> None:
    problems = {}
    for name, values in islice(sent.lists(), MAX_PROBLEMS):
        if name not in known:
            problems[name[:100]] = f"Unknown parameter. This takes {', '.join(known) or 'none'}."
        elif len(values) > 1 and not known[name]:
            problems[name] = "Give this only once."
    if problems:
        raise ValidationError(problems)


def _refused(request: HttpRequest, error: Refusal) -> HttpResponse:
    blockers = {"blockers": error.blockers} if isinstance(error, Blocked) else {}
    return JsonResponse({"detail": str(error), **blockers}, status=error.status)


def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    fields = error.message_dict if hasattr(error, "error_dict") else {}
    return JsonResponse({"detail": explain(error), "errors": fields}, status=422)


def _malformed(request: HttpRequest, error: errors.ValidationError) -> HttpResponse:
    fields: dict[str, list[str]] = {}
    for problem in error.errors[:MAX_PROBLEMS]:
        # A body's location starts with "body" and the name of the view's argument.
        location = problem["loc"][2 if problem["loc"][0] == "body" else 1 :]
        fields.setdefault(".".join(map(str, location)) or "body", []).append(f"{problem['msg']}.")
    return _invalid(request, ValidationError(fields))


def _unreadable(request: HttpRequest, error: errors.HttpError) -> HttpResponse:
    if isinstance(error.__cause__, ValidationError):  # Ninja wraps what the parser raises.
        return _invalid(request, error.__cause__)
    return JsonResponse({"detail": str(error)}, status=error.status_code)


def _unauthenticated(request: HttpRequest, error: errors.AuthenticationError) -> HttpResponse:
    detail = "Send a valid API token as 'Authorization: Bearer <token>'."
    return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})
