import re

import pytest
from django.urls import get_resolver

from agentsettings.web.navigation import menu_at
from tests.support.pages import Pages, html

ROOT = "/w/acme/"


def current(page, within):
    return [link["href"] for link in html(page).select(f"{within} > [aria-current][href^='/']")]


@pytest.mark.parametrize("role", ["owner", "member"])
def test_every_entry_and_tab_opens_and_is_marked_as_current(request, role):
    actor = request.getfixturevalue(role)
    client = Pages(actor).client
    entries = html(client.get(actor.workspace.url("overview"))).select(".sidebar nav a")
    assert ("Audit log" in [entry.text.strip() for entry in entries]) == (role == "owner")
    for entry in entries:
        page = client.get(entry["href"])
        assert current(page, ".sidebar nav") == [entry["href"]]
        for tab in html(page).select(".page-header + .tabs > a")[1:]:
            page = client.get(tab["href"])
            assert current(page, ".sidebar nav") == [entry["href"]]
            assert current(page, ".page-header + .tabs") == [tab["href"]]


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("settings/agents/rules/7", "Rules"),
        ("settings/agents/import", "Agents & profiles"),
        ("settings/profiles/7/governor", "Agents & profiles"),
        ("automations/7", "Automation"),
    ],
)
def test_a_page_below_a_tab_marks_its_entry_and_has_no_tabs(path, entry):
    menu = menu_at(ROOT + path, workspace_slug="acme", can_manage=True)
    assert (menu.current.label, menu.tabs) == (entry, [])


def addresses(patterns, start="/"):
    for each in patterns:
        address = start + str(each.pattern)
        yield from addresses(each.url_patterns, address) if hasattr(each, "app_name") else [address]


def test_every_address_of_a_workspace_belongs_to_an_entry():
    found = [each for each in addresses(get_resolver().url_patterns) if each.startswith("/w/")]
    paths = {re.sub("^/w/<.*?>/", ROOT, each) for each in found}
    assert len(paths) > 100
    lost = {p for p in paths if not menu_at(p, workspace_slug="acme", can_manage=True).current}
    assert lost == {ROOT, ROOT + "chat/slack"}  # A redirect, and where Slack posts.
