import json
from base64 import b64decode, b64encode
from pathlib import Path
from random import Random

import pytest
from django import http

from agentsettings.common.masks import MASK
from capabilities.mcps.client.masking import ResultMasks

BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
TOKEN, AWS_SECRET, STORED = "ghp_" + BODY, BODY + "s9/+", 'blue "moon"/é'
BEGINS, ENDS = (f"-----{word} PRIVATE KEY-----" for word in ("BEGIN", "END"))


def masked(value, **options):
    return ResultMasks((STORED,), **options).applied({"value": value})["value"]


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("“{}”", TOKEN),
        ("\f{}\x00", TOKEN),
        ("\x1b[1m{}", TOKEN),
        ("it is {}.", STORED),
        ("as JSON: {}", json.dumps(STORED)[1:-1]),
        (BEGINS + "{}" + ENDS, f"\n\t{BODY}\n"),
        ("postgres://app:{}@db/shop", "hunter2!x"),
        ("Authorization: Bearer {}", BODY),
        ("aws_secret_access_key = {}", AWS_SECRET),
        ('{{"SecretAccessKey": "{}"}}', AWS_SECRET),
        ("https://hooks.slack.com/services/{}", f"T0/B0/{BODY}"),
    ],
)
def test_a_credential_is_masked(template, secret):
    assert masked([template.format(secret)]) == [template.format(MASK)]


def test_structure_keeps_its_shape():
    sent = {TOKEN: [1, None, True, 2.5], "SecretAccessKey": AWS_SECRET, "password": "example"}
    assert masked(sent) == {MASK: sent[TOKEN], "SecretAccessKey": MASK, "password": "example"}


def test_an_exempt_server_loses_only_stored_secrets():
    assert masked(f"{TOKEN} {STORED}", by_shape=False) == f"{TOKEN} {MASK}"


def test_code_is_left_exactly():
    code = [path.read_text() for path in Path(http.__file__).parent.glob("*.py")]
    code += [
        'password = "hunter2"\nAPI_KEY=changeme',
        "postgres://user:password@localhost:5432/db1 postgres://app:${PASSWORD_1}@db",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        f'if key.startswith("{BEGINS}"):',
    ]
    assert masked([TOKEN, *code]) == [MASK, *code]


def test_a_picture_is_left_whole_even_if_it_spells_a_token():
    noise = b64encode(Random(1).randbytes(300)).decode()
    data = f"{noise}/AIza{BODY[:35]}{noise}"
    pictures = [
        {"type": "image", "mimeType": "image/png", "data": data[399:]},
        {"uri": "file:///a.png", "mimeType": "image/png", "blob": data[399:]},
        f'<img src="data:image/png;base64,{data}">',
    ]
    assert masked([TOKEN, *pictures]) == [MASK, *pictures]


def test_text_sent_as_a_blob_is_masked():
    blob = b64encode(f"é={TOKEN}".encode()).decode()
    sent = masked({"uri": "file:///a", "mimeType": "text/plain", "blob": blob})
    assert b64decode(sent["blob"]).decode() == f"é={MASK}"
