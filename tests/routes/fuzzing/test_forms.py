"""Every field of every form on every page, given values that no person would type."""

from urllib.parse import urljoin

import pytest

from tests.routes.table import PAGES, Subjects
from tests.support.pages import Pages, filled_in, html
from tests.support.writes import HUGE, huge_writes

pytestmark = pytest.mark.fuzz

FOR_EACH_FIELD = [str(2**63), HUGE]
FOR_ALL_AT_ONCE = ["", "\x00", "-1", "NaN", "9" * 5_000, "[" * 5_000, "\u202e<b>'\"%{}\r\n🙂"]


@pytest.mark.parametrize("route", [route for route in PAGES if "GET" in PAGES[route]])
def test_no_value_causes_a_server_error_and_no_huge_one_is_stored(route, owner):
    path = f"/{route.format_map(Subjects(owner, owner))}"
    client = Pages(owner).client
    client.raise_request_exception = False
    faults = []
    for form in forms_of(client.get(path)):
        is_post = form.get("method", "").lower() == "post" or form.has_attr("hx-post")
        action = urljoin(path, form.get("action") or form.get("hx-post") or form.get("hx-get"))
        typical = typical_values(form)
        for odd in odd_values(form, typical):
            with huge_writes() as stored:
                status = (client.post if is_post else client.get)(action, typical | odd).status_code
            if status >= 500 or stored:
                faults.append(f"{action} {str(odd)[:60]}: {status} {stored}")
    assert faults == []


def forms_of(response):
    is_html = not response.streaming and "html" in response.get("Content-Type", "")
    return html(response).select("main form, dialog form") if is_html else []


def typical_values(form):
    """Required fields are filled, so that an odd value is the only thing wrong."""
    samples = {"email": "new@example.com", "number": "1", "url": "https://example.com"}
    values = filled_in(form)
    values.pop("csrfmiddlewaretoken", None)
    for control in form.select(":is(input, textarea)[required]"):
        if values.get(control["name"]) == [""]:
            values[control["name"]] = samples.get(control.get("type"), "something_typical")
    return values


def odd_values(form, typical):
    yield from ({name: value} for name in typical for value in FOR_EACH_FIELD)
    hidden = {control.get("name") for control in form.select("[type=hidden]")}
    for names in {frozenset(typical), frozenset(typical.keys() - hidden)}:
        yield from (dict.fromkeys(names, value) for value in FOR_ALL_AT_ONCE if names)
