"""Schemathesis against every operation in the API's own description.

It sends valid and invalid requests, and is seeded. `FUZZ_EXAMPLES` sets how many each operation
gets. `make test-fuzz-postgres` sends them to PostgreSQL, which refuses more values than SQLite
does.
"""

import json
import os
from itertools import product
from urllib.parse import urlsplit

import pytest
import requests
import schemathesis
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsettings import urls
from governor.runs.runner_tokens import runner_token_issue
from tests.routes.roles import RUNNER
from tests.routes.table import API, BODIES, Subjects, shape
from tests.support.writes import HUGE, huge_writes

pytestmark = pytest.mark.fuzz

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 40))
MANY = [f"x{number:0>60}" for number in range(17_000)]
TYPICAL = {"project": "default", "cron": "0 9 * * *", "config": {"url": "https://example.com"}}
ROUTES = {shape(f"/api/v1/{route}"): route for route in API}
OPERATIONS = [(method, route) for route in API for method in API[route] if route != "openapi.json"]


@pytest.fixture(scope="module")
def operations():
    described = json.loads(json.dumps(urls.api.get_openapi_schema()))
    found = [each.ok() for each in schemathesis.openapi.from_dict(described).get_all_operations()]
    return {(each.method.upper(), ROUTES[shape(each.path)]): each for each in found}


@pytest.mark.parametrize(("method", "route"), OPERATIONS)
def test_no_request_causes_a_server_error(method, route, operations, owner, api, client):
    operation = operations[method, route]
    real_path = f"/api/v1/{route.format_map(Subjects(owner, owner))}"
    is_for_runners = API[route][method] == RUNNER
    token = runner_token_issue(owner, name="Box", groups=[]) if is_for_runners else api.token
    cases = st.one_of(
        operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
    )

    @settings(max_examples=EXAMPLES)
    @given(cases, st.sampled_from([True, True, True, False]))
    def send(case, names_a_real_object):
        request = requests.Request(**case.as_transport_kwargs("http://testserver")).prepare()
        address = urlsplit(request.url)
        with transaction.atomic():
            response = client.generic(
                method,
                f"{real_path if names_a_real_object else address.path}?{address.query}",
                request.body or b"",
                request.headers.get("Content-Type", ""),
                headers={"Authorization": f"Bearer {token}"},
            )
            transaction.set_rollback(True)
        assert response.status_code < 500

    send()


@pytest.mark.parametrize(("method", "route"), [each for each in OPERATIONS if each[0][0] == "P"])
def test_no_field_stores_a_huge_value(method, route, operations, owner, api):
    path = f"/{route.format_map(Subjects(owner, owner))}"
    typical, fields = typical_body(operations[method, route])
    faults = []
    for field, value in product(fields, [HUGE, [HUGE], {"key": HUGE}, [{"kind": HUGE}], MANY]):
        with huge_writes() as stored:
            body = typical | BODIES.get(route, {}) | {field: value}
            status = api.request(method, path, body).status_code
        if status >= 500 or stored:
            faults.append(f"{field}={str(value)[:20]}: {status} {stored}")
    assert faults == []


def typical_body(operation):
    """A value for each required field, and the names of all of them."""
    content = operation.definition.raw.get("requestBody", {}).get("content", {})
    name = content.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
    schema = operation.schema.raw_schema["components"]["schemas"].get(name, {})
    typical = {field: TYPICAL.get(field, "typical") for field in schema.get("required", [])}
    return typical, schema.get("properties", {})
