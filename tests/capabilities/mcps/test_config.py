import json

import pytest
from django.core.exceptions import ValidationError

from capabilities.mcps.config import clean_config
from capabilities.mcps.credentials import to_mask, without_credentials
from capabilities.models.secret import is_ordinary
from capabilities.secrets.references import filled_in, reference_to

MARKER = "made-up-marker"
URL = "https://wiki.example/mcp"


def remote(**more):
    return {"url": URL, **more}


def stdio(*args, **more):
    return {"command": "wiki", "args": list(args), **more}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ([MARKER], "JSON object"),
        ({}, "either"),
        (remote(command=MARKER), "either"),
        (remote(env={"A": MARKER}), "“env” is not a setting"),
        (remote(**{MARKER: ""}), "One of the keys"),
        ({"url": f"ftp://me:{MARKER}@wiki.example"}, "http:// or https://"),
        ({"url": f"https://me:{MARKER}"}, "http:// or https://"),
        ({"url": f"https://[{MARKER}"}, "http:// or https://"),
        ({"url": [MARKER]}, "http:// or https://"),
        (remote(type=[MARKER]), "“http” or “sse”"),
        (remote(headers=[MARKER]), "values are text"),
        (remote(headers={f"Authorization: {MARKER}": ""}), "a space or a colon"),
        (remote(headers={"X-Key": f"{MARKER}\r\nX-Other: 1"}), "one line"),
        (remote(headers={"Host": MARKER}), "sets Host itself"),
        (remote(headers={"X-Key": "${{ secret.KEY }}"}), "Write a reference"),
        (remote(timeout=True), "seconds"),
        (remote(timeout=0), "seconds"),
        ({"command": f"wiki --token {MARKER}"}, "program alone"),
        ({"command": " "}, "name or path"),
        (stdio(8080), "list of text"),
        (stdio(f"{MARKER}\x00"), "NUL"),
        (stdio("a" * 32_000), "at most"),
        (stdio(cwd=1), "folder"),
        (stdio(env={f"TOKEN={MARKER}": ""}), "letters, digits"),
    ],
)
def test_a_refusal_names_the_cause_and_quotes_no_value(config, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        clean_config(config)
    assert MARKER not in str(refusal.value)


def test_pasted_white_space_and_an_implied_type_are_dropped():
    assert clean_config({"url": f" {URL}\n"}) == remote()
    assert clean_config({"type": "stdio", **stdio(" kept ")}) == stdio(" kept ")


@pytest.mark.parametrize(
    "config",
    [
        remote(headers={"Authorization": f"Bearer {MARKER}"}),
        remote(headers={"X-House-Style": MARKER}),
        {"url": f"https://me:{MARKER}@wiki.example/mcp"},
        {"url": f"https://{MARKER}@wiki.example/mcp"},
        {"url": f"{URL}?team=docs&apiKey={MARKER}"},
        {"url": f"https://wiki.example/{MARKER}-0a1b2c3d4e5f6a7b8c9d0e/mcp"},
        stdio(env={"WIKI_TOKEN": MARKER}),
        stdio(env={"PGPASSWORD": MARKER}),
        stdio(env={"AWS_SECRET_ACCESS_KEY": MARKER}),
        stdio(env={"WIKI": f"ghp_{MARKER}{MARKER}"}),
        stdio(env={"DATABASE_URL": f"postgres://me:{MARKER}@db/wiki"}),
        stdio(env={"DATABASE": f"Server=db;Password={MARKER}"}),
        stdio(env={"HEADERS": json.dumps({"Authorization": MARKER})}),
        stdio("--api-key", MARKER),
        stdio("--password", f"{MARKER}=="),
        stdio(f"--access-token={MARKER}"),
        stdio("-e", f"WIKI_TOKEN={MARKER}"),
        stdio("--header", f"Authorization: Bearer {MARKER}"),
        stdio(f"redis://:{MARKER}@cache"),
        stdio(f"--url={URL}?token={MARKER}"),
    ],
)
def test_a_credential_is_moved_and_nothing_is_lost(config):
    moved, secrets = without_credentials(config, server="wiki")
    assert MARKER not in json.dumps(moved)
    assert filled_in(moved, secrets) == config
    assert clean_config(moved) == moved
    assert without_credentials(moved, server="wiki") == (moved, {})


@pytest.mark.parametrize(
    "config",
    [
        remote(headers={"Accept": "application/json", "X-Key": "${{ secrets.KEY }}"}),
        {"url": "https://${{ secrets.HOST }}/mcp?team=docs"},
        stdio("-y", "@scope/server-filesystem@2026.8.31", "--no-auth", "docs", "--port=80"),
        stdio("--token-file", "/run/0a1b2c3d4e5f6a7b8c9d0e/token", "--max-tokens", "4096"),
        stdio("secrets-mcp==1.2.0"),
        stdio("run", "-e", "WIKI_TOKEN", f"wiki@sha256:{'0a' * 32}"),
        stdio("--from", f"git+https://git.example/wiki@{'0a' * 20}"),
        stdio(env={"PATH": "/usr/bin", "AUTH": "false", "TOKEN": "", "AUTHOR": "me"}),
    ],
)
def test_ordinary_settings_stay_readable(config):
    assert without_credentials(config, server="wiki") == (config, {})


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("X-Team", "engineering"),
        ("X-Team", "Platform Engineering"),
        ("X-Region", "eu-central-1"),
        ("X-Tenant-Id", "acme-research"),
        ("X-Anything", "production"),
    ],
)
def test_plain_words_in_a_header_are_no_secret_even_if_they_were_stored_as_one(header, value):
    config = remote(headers={header: value})
    assert without_credentials(config, server="wiki") == (config, {})
    name = f"WIKI_{header.upper().replace('-', '_')}_2"
    assert to_mask(remote(headers={header: reference_to(name)}), {name: value}) == ()
    assert is_ordinary(name, value)


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("X-Team", "9f8e7d6c5b4a39281706"),
        ("X-Team", "q7Rw2LpZ"),
        ("X-Team", "xkqzvbtrmwpa"),
        ("X-Team", "Bearer swordfish"),
        ("X-Team", "sk-made-up-for-this-test"),
        ("X-Project-Id", "3f2b8c1e-5a47-4d09-b6e3-7c1a9d0e4f52"),
        ("X-Anything", "correct-horse-battery"),
        ("X-Team-Key", "engineering"),
        ("Authorization", "swordfish"),
        ("User-Agent", f"ghp_{MARKER}{MARKER}"),
    ],
)
def test_a_credential_under_any_header_is_moved_and_masked(header, value):
    moved, secrets = without_credentials(remote(headers={header: value}), server="wiki")
    assert to_mask(moved, secrets) == (value.removeprefix("Bearer "),)


@pytest.mark.parametrize(
    "config",
    [
        remote(headers={"X-Anything": reference_to("WORD")}),
        remote(headers={"X-Team": reference_to("WORD"), "X-Key": reference_to("WORD")}),
        stdio(env={"TEAM": reference_to("WORD")}),
    ],
)
def test_a_word_that_a_person_made_a_secret_stays_masked(config):
    assert to_mask(config, {"WORD": "swordfish"}) == ("swordfish",)


def test_a_new_secret_takes_a_free_name():
    config = stdio(env={"TOKEN": MARKER})
    _, secrets = without_credentials(config, server="1-wiki", taken=["MCP_1_WIKI_TOKEN"])
    assert secrets == {"MCP_1_WIKI_TOKEN_2": MARKER}
