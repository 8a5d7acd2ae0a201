import re

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from agentsettings.workspaces.models import AuditEvent
from tests.routes.roles import ADMIN, ANYONE, MEMBER, OWNER, RUNNER, SIGNED_IN
from tests.routes.table import API, BODIES, PAGES, Subjects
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


def shape(route):
    return re.sub(r"<[^>]+>|{[^}]+}", "*", route)


def test_every_route_has_a_row():
    assert set(map(shape, served(get_resolver()))) == set(map(shape, ROUTES))


@pytest.mark.parametrize("route", ROUTES)
def test_route_admits_exactly_its_roles(route, owner, admin, member, outsider, subtests):
    cast = {"owner": owner, "admin": admin, "member": member, "outsider": outsider}
    for role, rank in RANKS.items():
        for method in ["GET", "POST", "PATCH", "DELETE"]:
            least = ROUTES[route].get(method)
            if least is None and role != "owner":
                continue
            with subtests.test(role=role, method=method), transaction.atomic():
                actor = cast.get(role)
                path = route.format_map(Subjects(owner, actor if rank >= MEMBER else owner))
                send = sender(route, actor)
                audited = AuditEvent.objects.filter(workspace=owner.workspace).count()
                answer = outcome(send(method, path))
                assert answer in expected(route, least, rank)
                if answer != "served":
                    assert AuditEvent.objects.filter(workspace=owner.workspace).count() == audited
                transaction.set_rollback(True)


def sender(route, actor):
    if actor and route.startswith(API_ROOT):
        api, body = Api(actor), BODIES.get(route.removeprefix(API_ROOT), {})
        return lambda method, path: api.request(method, path.removeprefix(API_ROOT[:-1]), body)
    client = Pages(actor).client if actor else Client()
    return lambda method, path: client.generic(method, f"/{path}")


def outcome(response):
    assert response.status_code < 500
    if "?next=" in response.get("Location", ""):
        return 401
    return response.status_code if response.status_code in REFUSED else "served"


def expected(route, least, rank):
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
