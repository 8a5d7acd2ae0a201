import pytest
from django.db import transaction
from django.test import Client

from agentsettings import urls
from agentsettings.workspaces.models import Scope
from tests.routes.roles import ANYONE
from tests.routes.table import API, BODIES, Subjects
from tests.routes.test_access import outcome
from tests.support.api import ServiceApi

# With the least scope for each. Every other route refuses a service token.
SERVICE_ROUTES = {
    ("GET", "workspace"): Scope.READ,
    ("GET", "export"): Scope.ADMIN,
    ("POST", "plan"): Scope.READ,
    ("POST", "apply"): Scope.ADMIN,
}


@pytest.mark.parametrize("scope", [Scope.READ, Scope.ADMIN])
def test_only_the_listed_routes_serve_a_service_token(owner, scope):
    api, served = ServiceApi(owner, scope), set()
    for route, methods in API.items():
        with transaction.atomic():
            path = "/" + route.format_map(Subjects(owner, owner))
            for method in (method for method, least in methods.items() if least != ANYONE):
                if outcome(api.request(method, path, BODIES.get(route, {}))) not in (401, 403):
                    served.add((method, route))
            transaction.set_rollback(True)

    assert served == {key for key, least in SERVICE_ROUTES.items() if least in (Scope.READ, scope)}


def test_it_opens_no_page_and_is_no_scim_token(owner):
    client = Client(headers={"Authorization": f"Bearer {ServiceApi(owner).token}"})

    assert outcome(client.get(owner.workspace.url("tokens"))) == 401
    assert client.get("/scim/v2/Users").status_code == 401


def test_openapi_says_whose_token_a_route_needs():
    described = {
        (method.upper(), path): operation.get("description", "")
        for path, operations in urls.api.get_openapi_schema(path_prefix="/")["paths"].items()
        for method, operation in operations.items()
    }
    for_services = {route for route, text in described.items() if "or a service token" in text}
    assert for_services == {(method, f"/{path}") for method, path in SERVICE_ROUTES}
    assert described["GET", "/projects"] == "Needs a person's token with at least `read` scope."
    assert described["POST", "/audit/stream"].endswith("owner's token with at least `admin` scope.")
    assert described["POST", "/plan"].endswith(
        "Needs an admin's or owner's token, or a service token, with at least `read` scope."
    )
