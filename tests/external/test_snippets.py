"""What Connect a client shows, given to the real client."""

import subprocess

import pytest

from governor.runs.views.connect import client_snippets

pytestmark = pytest.mark.external


def test_claude_code_connects_and_keeps_the_token_out_of_the_checkout(deployed, developer):
    token = deployed.launch()
    snippet = client_snippets(f"{deployed.url}/mcp", token)[0]

    said = subprocess.check_output(
        f"{snippet.text} && claude mcp list",
        shell=True,
        cwd=developer.checkout,
        env=developer.environment,
        stdin=subprocess.DEVNULL,
        text=True,
        timeout=120,
    )

    assert "Connected" in said
    assert token in (developer.home / snippet.file.removeprefix("~/")).read_text()
    assert [path.name for path in developer.checkout.iterdir()] == [".git"]
