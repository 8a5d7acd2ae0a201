from copy import deepcopy
from itertools import product

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from tests.routes.roles import ADMIN, ANYONE, MEMBER, OWNER, RUNNER, SIGNED_IN
from tests.routes.table import API, AREAS, BODIES, PAGES, Subjects, shape
from tests.support.api import Api
from tests.support.pages import Pages

API_ROOT = "api/v1/"
ROUTES = PAGES | {API_ROOT + path: methods for path, methods in API.items()}
RANKS = {
    "anonymous": ANYONE,
    "outsider": SIGNED_IN,
    "member": MEMBER,
    "admin": ADMIN,
    "owner": OWNER,
}
REFUSED = {401, 403, 404, 405}


def served(resolver, prefix=""):
    for entry in resolver.url_patterns:
        path = prefix + str(entry.pattern)
        if not isinstance(entry, URLResolver):
            yield path
        elif entry.app_name != "admin":  # It goes by staff status, and has its own tests.
            yield from served(entry, path)


def test_every_route_has_a_row():
    assert set(map(shape, served(get_resolver()))) == set(map(shape, ROUTES))


@pytest.mark.parametrize("area", AREAS, ids=lambda area: area.__name__.rpartition(".")[2])
def test_each_route_admits_exactly_its_roles(area, owner, admin, member, outsider):
    cast = {
        "anonymous": None,
        "outsider": outsider,
        "member": member,
        "admin": admin,
        "owner": owner,
    }
    routes = [*getattr(area, "PAGES", ()), *(API_ROOT + path for path in getattr(area, "API", ()))]
    wrong = []
    for role, actor in cast.items():
        send, rank = sender(actor), RANKS[role]
        for route, method in product(routes, ["GET", "POST", "PATCH", "DELETE"]):
            least = ROUTES[route].get(method)
            if least is None and role != "owner":
                continue
            with transaction.atomic():
                path = route.format_map(Subjects(owner, actor if rank >= MEMBER else owner))
                audited = owner.workspace.audit_events.count()
                answer = outcome(send(method, route, path))
                left_a_trace = answer != "served" and owner.workspace.audit_events.count() > audited
                if left_a_trace or answer not in expected(route, least, rank):
                    wrong.append(f"{method} {route} as {role}: {answer}")
                transaction.set_rollback(True)
    assert wrong == []


def sender(actor):
    api = actor and Api(actor)
    client = Pages(actor).client if actor else Client()
    signed_in = deepcopy(client.cookies)

    def send(method, route, path):
        if api and route.startswith(API_ROOT):
            body = BODIES.get(route.removeprefix(API_ROOT), {})
            return api.request(method, path.removeprefix(API_ROOT[:-1]), body)
        client.cookies = deepcopy(signed_in)  # The last request may have signed out.
        return client.generic(method, f"/{path}")

    return send


def outcome(response):
    assert response.status_code < 500, response.request
    if "?next=" in response.get("Location", ""):
        return 401
    return response.status_code if response.status_code in REFUSED else "served"


def expected(route, least, rank):
    if route.startswith("scim/"):
        return {401}  # It takes only its own token.
    if least is None:
        # Django's and allauth's own views answer some methods that they have no use for.
        return (
            {404, 405, "served"} if route.startswith(("accounts/", "api/v1/open")) else {404, 405}
        )
    if rank >= least:
        return {"served"}
    if rank == ANYONE or least == RUNNER:
        return {401}
    if rank == SIGNED_IN:
        # A token implies its workspace, so a route that names no object serves the outsider's own.
        return {404} if "{" in route else {"served"}
    return {403}
