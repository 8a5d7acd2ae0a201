import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsettings.common import masks, vault
from agentsettings.common.masks import MASK, mask

# Put together here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
TOKENS = [
    *(vault.new_secret(kind) for kind in ("api", "run", "runner", "claim", "invite", "login")),
    *(vault.new_secret(kind) for kind in ("code", "access", "refresh")),
    *(
        prefix + BODY
        for prefix in (
            "ghp_", "ghs_", "github_pat_", "glpat-", "xoxb-12-", "sk-", "sk-ant-api03-", "sk-proj-",
            "sk_live_", "whsec_", "npm_", "hf_", "ya29.", "lin_api_", "sntrys_", "hvs.",
            "gsk_", "ctx7sk-", "xapp-1-", "ATATT3", "glc_", "xai-",
        )
    ),
    "AKIA" + "Q7RSTUVW2XYZ3ABC",
    "AIza" + BODY[:35],
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
]  # fmt: skip
KEY_BEGINS, KEY_ENDS = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_token_is_known_by_its_shape(token):
    escaped, coloured = ["a\\n{}", "\\u201c{}", "?x=a%3D{}&y=1"], ["\x1b[32m{} ", "\x1b[0;1m{} "]
    for around in ["{}", "Use {} here.", "'{}'", *escaped, *coloured]:
        assert mask(around.format(token)) == around.format(MASK)


STARTS = " ".join(masks.SHAPES).split()
RESTS = [BODY, BODY[:35], "Q7RSTUVW2XYZ3ABC", "live_", "pat_", "TT3", "AgE", "1-", *"a.-_ x"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(STARTS) | st.sampled_from(RESTS), max_size=12).map("".join))
def test_the_quick_search_misses_no_token(text):
    found = {place for span in masks.spans_by_shape(text) for place in range(*span)}
    assert {place for each in masks.TOKEN.finditer(text) for place in range(*each.span())} <= found


@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD={} ./manage.py migrate",
        "PGPASSWORD={} psql",
        "export STRIPE_KEY='{}'; make",
        'api_key = "{}"',
        "mysql --password={} shop",
        "deploy --token {} --force",
        'curl -H "Authorization: Bearer {}" https://example.com',
        "curl -H 'X-Api-Key: {}' https://example.com",
        "curl -s -u sam:{} https://example.com",
        "curl -sSu sam:{} https://example.com",
        "deploy \\\n  --token \\\n  {} --force",
        "deploy --token  {}",
        "mysqldump -u root -p'{}' shop",
        "docker exec db mysql -uroot -p{} shop",
        "sshpass -p {} ssh -p 22 web",
        "docker login -u sam -p {} registry.example.com",
        "redis-cli -h cache -a {} ping",
        "sqlcmd -U sa -P {}",
        "keytool -list -storepass {} -v",
        "gh secret set DEPLOY --body '{}'",
        "npm config set //registry.example.com/:_authToken {}",
        "echo '{}' | docker login -u sam --password-stdin",
        "PGPASSWORD=$'{}' psql",
        "postgres://app:{}@db.example.com/shop",
        "https://example.com/?access_token={}&page=2",
        "Server=db;Uid=app;Pwd={};Timeout=5",
        "db:\n  password: {}\n  port: 5432",
        '{{"user": "sam", "clientSecret": "{}"}}',
        '{{"body": "{{\\"password\\": \\"{}\\"}}"}}',
        '{{"password": "{}',
        "ALTER USER app WITH PASSWORD '{}';",
        "<login><password>{}</password></login>",
        "The login failed for password: {} at noon",
    ],
)
def test_a_credential_in_text_is_known_by_its_name(template):
    assert mask(template.format("hunter2!x")) == template.format(MASK)


def test_a_line_of_json_stays_json():
    line = json.dumps({"message": 'It ran "curl -u sam:hunter2!x"'})
    assert json.loads(mask(line)) == {"message": f'It ran "curl -u sam:{MASK}"'}


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("PASSWORD=p,ssw0rd123 make", f"PASSWORD={MASK} make"),
        ("Cookie: theme=dark; session=abc123\nHost: a", f"Cookie: {MASK}\nHost: a"),
        (f"set aws_secret_access_key {BODY}", f"set aws_secret_access_key {MASK}"),
        ("deploy --password 'two words' now", f"deploy --password '{MASK}' now"),
        (f"git clone https://{BODY}@git.example/a", f"git clone https://{MASK}@git.example/a"),
        ("password: swordfish", f"password: {MASK}"),
        ('password="correct horse battery"', f'password="{MASK}"'),
        (f"{KEY_BEGINS}\n{BODY}\n{BODY}\nq7==\n{KEY_ENDS}\n", f"{KEY_BEGINS}{MASK}{KEY_ENDS}\n"),
        (f"{KEY_BEGINS}\\n{BODY}\\nq7==\\n{KEY_ENDS}", f"{KEY_BEGINS}{MASK}{KEY_ENDS}"),
        (f"{KEY_BEGINS}\n{BODY}", f"{KEY_BEGINS}{MASK}"),
        (f"sent Bearer {BODY}", f"sent Bearer {MASK}"),
        (f"https://a.example/f?sig={BODY}&v=1", f"https://a.example/f?sig={MASK}&v=1"),
        (f"hooks.slack.com/services/T0/B0/{BODY}", f"hooks.slack.com/services/{MASK}"),
    ],
)
def test_other_spellings(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ({"user": "sam", "password": "swordfish"}, {"user": "sam", "password": MASK}),
        ({"password_confirmation": "x"}, {"password_confirmation": MASK}),
        ({"password": "my/horse"}, {"password": MASK}),
        ({"otp": 123456}, {"otp": MASK}),
        ({"a": [{"headers": {"X-API-Key": "x"}}]}, {"a": [{"headers": {"X-API-Key": MASK}}]}),
        ({"secret": {"user": "sam", "code": "x"}}, {"secret": {"user": "sam", "code": MASK}}),
        ({"name": "DB_PASSWORD", "value": "x"}, {"name": "DB_PASSWORD", "value": MASK}),
        (["login", "--token", "x", "--quiet"], ["login", "--token", MASK, "--quiet"]),
        ({TOKENS[0]: 1}, {MASK: 1}),
    ],
)
def test_a_value_is_known_by_its_key(value, masked):
    assert mask(value) == masked


@pytest.mark.parametrize(
    "value",
    [
        "Reset the password of the user, then rotate the token.",
        "Invalid token: expired",
        "The Bearer authentication-scheme-name is required.",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:" + "ab12" * 16,
        "123e4567-e89b-12d3-a456-426614174000",
        "task-queue-with-a-long-name-2 and sk-learn-is-not-spelt-like-this",
        "token = get_token(user)\npassword = os.environ['PASSWORD']\nlogin(token=token)",
        "class Login:\n    token: str\n",
        "if password == other: pass",
        "PWD=/srv/app TOKEN=$GITHUB_TOKEN KEY=${KEY} make",
        "docker login --password-stdin registry.example.com",
        "mysql -u root -p shop && cd mysql && mkdir -pv data",
        "docker run --name mysql -p3306:3306 mysql; sshpass -e ssh -p 22 web",
        'docker login -u sam -p "$REGISTRY_PASSWORD"',
        "https://example.com:8080/a@b?page_token=abc123",
        "ssh://git@example.com/team/repo.git",
        {"key": "reports/2026.csv", "issue_key": "SHOP-12", "author": "sam", "bypass": "cache"},
        {"max_tokens": 100, "input_tokens": 5, "nextPageToken": "abc123", "pass": True},
        {"secrets": ["prod-db"], "token": "USDC", "S3_KEY": "backups/prod.sql"},
        {"name": "require_auth", "value": "false", "auth": {"mode": "anonymous"}},
        "vault delete --secret prod/db",
        {"secret_name": "GITHUB", "token_url": "https://example.com", "password": ""},
        {"headers": {"Authorization": "Bearer ${{ secrets.GITHUB }}"}},
        {"properties": {"password": {"type": "string", "description": "Of the account."}}},
    ],
)
def test_ordinary_text_stays_readable(value):
    assert mask(value) == value


@pytest.mark.parametrize(
    "command",
    [
        "TOKEN=abc123;remove everything",
        "TOKEN=abc123 && remove everything",
        'TOKEN="$(remove everything)"',
        "TOKEN=$(remove everything)",
        "TOKEN=`remove everything`",
        "mysql -p$(remove everything)",
        "sshpass -p x\nremove everything",
        "deploy --token\nremove everything",
        'echo "token="; remove everything; echo "done"',
        "grep -c 'token=\"' app.py;remove everything",
        "echo 'token=\"'&&remove everything|sh",
        'find . -name "secret="x remove everything "y"',
        f"echo {KEY_BEGINS}\nremove everything\n{KEY_ENDS}",
    ],
)
def test_a_command_is_never_hidden(command):
    assert "remove everything" in mask(command)


def test_a_stored_secret_is_masked_however_it_is_spelt():
    secret = 'blue "moon"/7'
    spelt = [
        secret,
        json.dumps(secret),
        quote(secret),
        quote(secret, safe=""),
        "sky-high",
        90210123,
    ]

    masked = mask(spelt, [secret, "Bearer sky-high", "90210123"])

    assert masked == [MASK, f'"{MASK}"', MASK, MASK, MASK, MASK]


def test_a_credential_that_holds_a_stored_secret_is_masked_whole():
    assert mask(f"password=blue-moon-rising {TOKENS[6]}", ["blue-moon", BODY[5:15]]) == (
        f"password={MASK} {MASK}"
    )


def test_a_secret_too_short_to_be_a_credential_garbles_nothing():
    assert mask("production is on", ["on", "prod"]) == "production is on"


def test_a_credential_that_straddles_the_cut_is_masked_whole():
    secret = "s" * 20_000
    huge = {"text": f"{'a ' * 45}{secret} {'b' * 1_000_000}", "rows": [1] * 1_000_000}

    start = json.dumps(mask(huge, [secret], shown=110))

    assert start.startswith(f'{{"text": "{"a " * 45}{MASK}')
    assert len(start) < 1000


def test_a_long_credential_does_not_push_out_what_follows_it():
    masked = mask({"token": "x" * 50_000, "sql": "drop table t"}, shown=4000)
    assert masked == {"token": MASK, "sql": "drop table t"}
    assert mask(["x" * 1000] * 3, shown=1000) == ["x" * 1000, "x" * 1000, "…"]


def test_without_names_only_what_is_certain_is_masked():
    code = {"password": "example", "code": f"api_key='{TOKENS[6]}' or settings.blue-moon"}
    masked = mask(code, ["blue-moon"], by_name=False)
    assert masked == {"password": "example", "code": f"api_key='{MASK}' or settings.{MASK}"}


PIECES = st.sampled_from([*"=:\"' \n\\&;@/", "password", "--token", "Bearer ", "x1y2z3", "://"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES).map("".join), st.lists(PIECES).map("".join))
def test_no_neighbours_keep_a_secret_or_token_from_being_masked(before, after):
    masked = mask(f"{before}blue-moon {TOKENS[6]}{after}", ["blue-moon"])

    assert "blue-moon" not in masked
    assert BODY not in masked
