"""Choosing who gets a server, and whether its results are masked."""

import json

import pytest

from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_save, server_update
from tests.support.cast import make_profile
from tests.support.pages import text
from tests.support.upstreams import Upstream, tool


@pytest.fixture
def config():
    with Upstream([tool("search", read_only=True)]) as upstream:
        yield {"url": upstream.url}


def test_the_preview_follows_the_choice_and_opening_it_up_asks(owner, pages, config):
    make_profile(owner, "Librarian", capability_allowlist=["wiki.*"])
    typed = {"name": "wiki", "config": json.dumps(config), "named_only": "True"}
    pages.submit(pages.get("mcps"), "#custom-preset", **typed)
    saved, previewed = (
        text(pages.get("mcp_gains", "wiki", **choice), "li")
        for choice in ({}, {"named_only": "False"})
    )
    assert saved == "Librarian gains 1 tool wiki.search"
    assert previewed.startswith("The floor (runs with no profile) would gain 1 tool")

    question = pages.submit(pages.get("mcp", "wiki"), "#audience form", named_only="False")
    assert "wiki.search" in text(question, ".gains")
    assert server_named(owner, "wiki").named_only
    pages.submit(question, "main form")
    assert not server_named(owner, "wiki").named_only


def test_the_first_connection_asks_and_an_old_dialog_undoes_nothing(owner, pages, config):
    for name in ("wiki", "docs"):
        server_save(owner, name=name, config=config, enabled=True)
    pages.submit(pages.get("mcp_connect", "wiki"), "main form", named_only="True")
    old = pages.get("mcp_connect", "docs")
    server_update(owner, "docs", named_only=True)
    pages.submit(old, "main form")
    pages.post("mcp_connect", "wiki")  # Refresh tools, which sends no choice.
    for server in (server_named(owner, "wiki"), server_named(owner, "docs")):
        assert (server.named_only, server.tool_count) == (True, 1)


def test_results_are_masked_until_an_admin_says_otherwise(owner, pages, config):
    pages.post("mcps", name="wiki", config=json.dumps(config))
    assert server_named(owner, "wiki").mask_results
    question = pages.submit(pages.get("mcp_edit", "wiki"), "main form", mask_results="False")
    assert question.status_code == 409
    pages.submit(question, "main form")
    assert "Not masked" in text(pages.get("mcp", "wiki"), "h1")
