"""Hiding credentials in what is stored or sent on. Pure, so that a client can run it too.

A credential is known by its value (a stored secret), its shape (`ghp_…`) or its name (`password`).
Text is never masked for looking random, so hashes and ids stay readable. Every pattern takes
linear time, and stops where a shell would start another command, so that the log still shows it.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter
from string import ascii_lowercase
from typing import Any, TypeVar, cast
from urllib.parse import quote

MASK = "[redacted]"
# A shorter secret is no credential, and hiding it would garble ordinary text.
SHORTEST_SECRET = 6
LONGEST_TOKEN = 8192
CUT = "…"


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, words))


AUTH_SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)
NOT_IN_BASE64 = r"(?<![A-Za-z0-9+/]{100})"
# How each kind of token can start, and what follows. Every different last character of a start
# costs a pass over the text.
SHAPES = {
    # Our own.
    "as_": r"(?:api|run|runner|claim|invite|login|machine|code|access|refresh|scim|service)"
    r"_[\w-]{43}",
    "ghp_ gho_ ghu_ ghs_ ghr_": r"[A-Za-z0-9]{20,}",
    "github_": r"pat_\w{22,}",
    "glpat- glptt- glrt- gldt- glcbt- gloas-": r"[\w.-]{20,}",
    "glsa_ glc_": r"[\w+/=]{32,}",
    " ".join(f"xox{letter}-" for letter in ascii_lowercase): r"[\w-]{10,}",
    "xapp-": r"\d-[\w-]{10,}",
    "sk-": r"(?=[\w-]{0,60}?[A-Za-z0-9_]{20})[\w-]{20,}",  # Not "sk-learn-is-a-library".
    "sk_ rk_": r"(?:live|test)_\w{16,}",
    "whsec_": r"[\w+/=]{24,}",
    "AKIA ASIA": NOT_IN_BASE64 + r"[A-Z0-9]{16}\b",
    "AIz": NOT_IN_BASE64 + r"a[\w-]{35}",
    "ATA": NOT_IN_BASE64 + r"TT3[\w=-]{30,}",
    "ya29.": r"[\w.-]{20,}",
    "GOCSPX- dckr_pat_ ctx7sk-": r"[\w-]{20,}",
    "npm_ hf_ gsk_ ntn_ lin_api_ sbp_ dop_v1_ shpat_ pplx- xai-": r"[A-Za-z0-9]{30,}",
    "pypi-": r"AgE[\w-]{50,}",
    "sntrys_ sntryu_": r"[\w+/=]{30,}",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "hvs.": r"[\w-]{24,}",
    "AGE-": r"SECRET-KEY-1\w{58}",
    "eyJ": r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # A JSON Web Token.
}
# A token does not start inside a word. It may follow an escape, or a terminal's colour code.
TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[bfnrt])|(?<=\\u[0-9a-f]{4})|(?<=%[23][0-9A-F])"
    r"|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))(?:"
    + "|".join(f"(?:{_any_of(starts.split())}){rest}" for starts, rest in SHAPES.items())
    + ")",
    re.ASCII,
)
# In these, the group `secret` is masked and the rest stays.
PRIVATE_KEY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----(?P<secret>(?:(?:\s|\\+[nr])*+"
    r"(?:[\w+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++|[\w+/=]++(?=\s*-----|\\+n)"
    r"))++(?:\s|\\+[nr])*+)",
    re.ASCII,
)
WEBHOOKS = [
    re.compile(r"hooks\.slack\.com/\w++/(?P<secret>[\w/]{20,})", re.ASCII),
    re.compile(r"/api/webhooks/\d++/(?P<secret>[\w-]{20,})", re.ASCII),
]
MORE_WORDS = r"(?:[^\s;|&]++ ){0,20}?"
# Programs that take a password after a short flag. To MySQL, `-p shop` names a database.
PASSWORD_FLAGS = [
    rf"(?:mysql|mariadb)[a-z-]{{0,8}} {MORE_WORDS}-p(?!\d+:\d)",
    r"sshpass -p ?",
    rf"(?:(?:docker|podman|registry|az) login|mongo(?:sh|dump|restore)) {MORE_WORDS}-p ",
    rf"redis-cli {MORE_WORDS}-a ",
    rf"sqlcmd {MORE_WORDS}-P ",
    r" -(?:password|storepass|keypass) ",
    rf"gh secret set {MORE_WORDS}(?:--body[ =]|-b )",
    r"config set \S{0,200}?_(?:authToken|auth|password) ",
]
IN_CONTEXT = WEBHOOKS + [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"://[^\s/?#:@\"']*+:(?P<secret>[^\s/?#\"'`;|]{1,256})@",
        r"(?:Bearer|bearer|Basic) (?=[\w.~+/=-]{0,64}?(?:[0-9=]|[a-z][A-Z]))"
        r"(?P<secret>[\w.~+/=-]{16,})",
        r"curl (?:(?!curl )\S++ ){0,20}?(?:-[A-Za-z]{0,5}u|--user)[ =]?[^\s:]{1,100}:"
        r"(?P<secret>(?:[^\s\"'`;|&\\]|\\[^\s\"'])++)",
        rf"(?:{'|'.join(PASSWORD_FLAGS)})[\"']?(?!\$)"
        r"(?P<secret>(?:[^\s\"'`;|&\\()<>]|\\[^\s\"'])++)",
        r"://(?P<secret>(?=[\w-]{0,256}?\d)[\w-]{20,256})@",  # A token in place of a user.
        r"(?:echo|printf) (?:-n |'%s' )?[\"']?(?!\$)(?P<secret>[^\s\"'`;|&]++)[\"']? ?\| ?"
        rf"{MORE_WORDS}--(?:password-stdin|with-token)",
        r"(?:--password[ =]|(?:PASSWORD|SECRET|TOKEN)=\$?)'(?P<secret>[^'\n`$;|&<>]{1,200}+)'",
        r"(?i:password|identified by) '(?P<secret>[^'\s]++)'",
        r"[?&](?i:key|sig|[\w-]{0,12}signature)=(?P<secret>[\w%+/=.-]{20,})",
        r"(?i:cookie): (?P<secret>[\w.-]++=[\w%+/=.-]++(?:; [\w.-]++=[\w%+/=.-]++)*+)",
        r"aws_(?:secret_access_key|session_token) (?P<secret>[\w+/=]{16,})",
        r"<\w{0,20}(?i:password|secret|token|api_?key)>(?P<secret>[^\s<>;|&`]++)</",
    )
]

CREDENTIAL_NAME = re.compile(
    r"(password|passwd|passphrase|secret|token|credential|cookie|authorization|connection_?string"
    r"|(api|access|private|secret|license|signing|encryption|master|account|subscription)_?key"
    r"|(^|_)(auth|bearer|pass|pwd|pat|jwt|otp))s?(_(value|base|confirm(ation)?|again|\d+))?\d?$"
)
OTHER_NAME = re.compile(
    r"(page|next|continuation|pagination|progress|sync)_?token$"
    r"|^(max|min|num|no|use|has|is)_|(^|_)tokens$(?<!access_tokens)(?<!api_tokens)"
)
# These usually hold settings, or the names of secrets. What is inside is judged by its own name.
GROUPS: dict[type, set[str]] = {dict: {"auth", "authorization"}, list: {"secrets", "credentials"}}
# Inside a credential's object, these keys only describe it, so their values stay readable.
DESCRIPTIVE_KEYS = frozenset(
    {"type", "kind", "name", "title", "description", "format", "id", "user", "username", "email"}
)
PAIR_NAME_KEYS = ("name", "key", "Name", "Key")
# A switch, a path or a ticker such as USDC.
PLAIN = re.compile(r"(?i:true|false|on|off|yes|no|none)|[A-Z]{2,5}|~?[a-z_.-]*(/[a-z_.-]+)+")
# A value that only says where the credential is kept, or that there is none.
REFERENCE = re.compile(
    rf"(\w+ )?(\$\{{\{{ *[\w.]+ *\}}\}}|\$\{{[\w:]+\}}|\$[A-Z_]+|{re.escape(MASK)})|\s*"
)

# `name=value`, `"name": "value"` and `--name value`, where the name might be a credential's.
SETTING = re.compile(
    r"""
    (?<![\w.-])
    (?P<name> (?=[\w.-]{0,64}?(?i:pass|pwd|secret|token|key|auth|credential|cookie|jwt|_pat|string))
              [\w.-]{1,80}+ )
    (?P<sign> \\{0,3}["']?[ ]{0,8}(?::=|=>|=(?!=)|:(?!:))[ ]{0,8}
            | (?P<gap> (?:[ ]|\\\n){1,40}+ ) )
    """,
    re.VERBOSE | re.ASCII,
)
QUOTED = re.compile(r"""(\\{0,3}["'])(?P<secret>(?:[^\s"'`\\]|\\[^\s"'`]){1,4096}+)(?:\1|\Z)""")
# A quoted value with spaces. It might be the text between two quoted arguments, so it is masked
# only if its setting fills the line.
PASSPHRASE = re.compile(r"""(["'])(?P<secret>\w[\w ]{1,200}+)\1,?""")
BARE = re.compile(
    r"(?P<scheme>(?i:bearer|basic|token) )?(?![\w.$]++[(\[{])"  # Not a call or a lookup.
    r"""(?P<secret>(?:[^\s"'`\\;|&<>,()\[\]{}]|[&,](?![&\s]|[\w.-]{1,40}=|\Z))++)"""
)
CODE_OR_PROSE = re.compile(r"[A-Za-z_.]+[!?:]?|\d{1,3}")
NO_VALUE = re.compile(r"true|false|null|none|nil|str|string|int|bool|bytes|\$|-.*", re.IGNORECASE)
LINE_START = re.compile(r"(\A|\n|\\n)[ \t-]*(export |\")?\Z")
LINE_END = re.compile(r"[ \t\r]*(\Z|\n|\\n)")

Value = TypeVar("Value")
Span = tuple[int, int]


def mask(
    value: Value, secrets: Iterable[str] = (), *, by_name: bool = True, shown: int | None = None
) -> Value:
    """A copy of a text or any JSON value, without its credentials and without `secrets`.

    Masking `by_name` is a guess, so turn it off for text that must stay exact, such as code.

    A caller that keeps only the first `shown` characters says so. Then the copy stops a little past
    them, so a huge value costs no more than a small one, and no credential is cut in half.
    """
    hidden = spellings(tuple(secrets))
    if shown is not None:
        longest = shown + max([LONGEST_TOKEN, *map(len, hidden)])
        value, _ = _start_of(value, longest, room=2 * shown)
    return cast(Value, _mask(value, partial(_mask_text, hidden=hidden, by_name=by_name), by_name))


@lru_cache(maxsize=256)
def spellings(secrets: tuple[str, ...]) -> tuple[str, ...]:
    """The ways in which these secrets turn up in text, longest first."""
    # A header's value is often echoed without its scheme.
    parts = {part for secret in secrets for part in (secret, AUTH_SCHEME.sub("", secret).strip())}
    found = {
        spelling
        for part in parts
        if len(part) >= SHORTEST_SECRET
        for spelling in (part, json.dumps(part)[1:-1], quote(part, safe=""), quote(part))
    }
    return tuple(sorted(found, key=len, reverse=True))


def credentials_in(text: str) -> set[str]:
    """The tokens and private keys in it. Nothing is guessed from a name."""
    return {text[start:end] for start, end in spans_by_shape(text)}


def named_credentials_in(value: Any) -> set[str]:
    """What is known there only by its name, so that it can be hidden where it stands alone too."""
    found: set[str] = set()

    def note(text: str, is_credential: bool) -> str:
        spans = [(0, len(text))] if is_credential else _spans_by_name(text)
        found.update(text[start:end] for start, end in spans)
        return text

    _mask(value, note, by_name=True)
    return found


def spans_by_shape(text: str) -> Iterator[Span]:
    for finder in _start_finders():
        position = 0
        while start := finder.search(text, position):
            found = TOKEN.match(text, start.start(start.lastindex or 0))
            position = (found or start).end()
            if found:
                yield found.span()
    for key in PRIVATE_KEY.finditer(text):
        yield key.span("secret")


def spans_by_value(text: str, hidden: Iterable[str]) -> Iterator[Span]:
    for spelling in filter(text.__contains__, hidden):
        yield from (found.span() for found in re.finditer(re.escape(spelling), text))


def without(text: str, spans: Iterable[Span]) -> str:
    """All spans are found in the text as it came, since masking one would break up another."""
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return MASK.join([*kept, text[position:]])


def is_credential_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= 80 and _names_a_credential(name)


def snake_case(name: str) -> str:
    """`X-Api-Key`, `--api-key` and `apiKey` in one spelling."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def _start_of(value: Any, longest: int, room: int) -> tuple[Any, int]:
    """The value's first parts, and the room that is left. No one text uses up all the room."""
    if isinstance(value, str):
        return value[:longest], room - min(len(value), 1000) - 1
    if not isinstance(value, dict | list):
        return value, room - 1
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if room <= 0:
            kept[CUT] = CUT
            break
        short_key, room = _start_of(key, longest, room)
        kept[short_key], room = _start_of(item, longest, room)
    return kept if isinstance(value, dict) else list(kept.values()), room


def _mask(
    value: Any, in_text: Callable[[str, bool], str], by_name: bool, is_credential: bool = False
) -> Any:
    if isinstance(value, dict):
        return {
            _mask(key, in_text, by_name): _mask(
                item, in_text, by_name, by_name and _holds_credential(value, key, is_credential)
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            _mask(item, in_text, by_name, is_credential or (by_name and _is_option(before, item)))
            for before, item in zip([None, *value], value, strict=False)
        ]
    if isinstance(value, str):
        return in_text(value, is_credential and not REFERENCE.fullmatch(value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return MASK if in_text(str(value), is_credential) == MASK else value
    return value


def _holds_credential(entries: dict[Any, Any], key: object, is_inside_one: bool) -> bool:
    item, names = entries[key], [key]
    if key in {"value", "Value"}:  # As in {"name": "DB_PASSWORD", "value": "…"}.
        names += map(entries.get, PAIR_NAME_KEYS)
    if name := next(filter(is_credential_name, names), None):
        return str(name).lower() not in GROUPS.get(type(item), ()) and not _is_plain(name, item)
    return is_inside_one and key not in DESCRIPTIVE_KEYS


def _is_plain(name: object, value: object) -> bool:
    """Whether the value is clearly no credential. Never for a password, which can be any text."""
    if not isinstance(value, str) or len(value) > 200 or re.search("(?i)passw|pwd", str(name)):
        return False
    return PLAIN.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def _names_a_credential(name: str) -> bool:
    words = snake_case(name)
    if name == "PWD" or OTHER_NAME.search(words):
        return False
    is_key_variable = re.fullmatch(r"[A-Z\d_]+_KEY(?<!PROJECT_KEY)(?<!PUBLIC_KEY)", name)
    return bool(CREDENTIAL_NAME.search(words) or is_key_variable)


def _is_option(before: object, item: object) -> bool:
    """As in ["--password", "…"]."""
    is_option = isinstance(before, str) and before.startswith("--") and "=" not in before
    is_value = is_option and not str(item).startswith("-")
    return is_value and is_credential_name(before) and not _is_plain(before, item)


def _mask_text(text: str, is_credential: bool, hidden: tuple[str, ...], by_name: bool) -> str:
    if is_credential:
        return MASK
    if len(text) < SHORTEST_SECRET:
        return text
    spans = [*spans_by_shape(text), *spans_by_value(text, hidden)]
    return without(text, [*spans, *_spans_by_name(text)] if by_name else spans)


def _spans_by_name(text: str) -> Iterator[Span]:
    named = chain(_named_credentials(text), *(each.finditer(text) for each in IN_CONTEXT))
    return (each.span("secret") for each in named if not REFERENCE.fullmatch(each["secret"]))


@cache
def _start_finders() -> list[re.Pattern[str]]:
    """Patterns that find where a token may start.

    `re` finds a single character far faster than it can try `TOKEN` everywhere. So each of these
    looks for a start's last character, and only then looks behind it.
    """
    starts = sorted(" ".join(SHAPES).split(), key=lambda start: (start[-1], -len(start)))
    finders = []
    for last, alike in groupby(starts, key=itemgetter(-1)):
        behind = "|".join(f"(?<=({_any_of(words)}))" for _, words in groupby(alike, key=len))
        in_a_long_word = r"(?<=[A-Za-z0-9].)(?=[\w.+/=-]{10})"
        finders.append(re.compile(f"{re.escape(last)}{in_a_long_word}(?:{behind})", re.ASCII))
    return finders


def _named_credentials(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while setting := SETTING.search(text, position):
        credential = _credential_after(setting)
        position = (credential or setting).end()
        if credential and not _is_plain(setting["name"], credential["secret"]):
            yield credential


def _credential_after(setting: re.Match[str]) -> re.Match[str] | None:
    """The value of a setting, if it is a credential and not code or prose that speaks of one."""
    text, name = setting.string, setting["name"]
    if not is_credential_name(name) or (setting["gap"] and not name.startswith("--")):
        return None
    if quoted := QUOTED.match(text, setting.end()):
        return None if "$(" in quoted["secret"] else quoted
    if phrase := PASSPHRASE.match(text, setting.end()):
        return phrase if _fills_its_line(setting, phrase) else None
    bare = BARE.match(text, setting.end())
    if bare is None:
        return None
    value = bare["secret"]
    if NO_VALUE.fullmatch(value) or value == name or AUTH_SCHEME.match(f"{value} "):
        return None
    is_for_a_program = setting["gap"] or setting["sign"] == "="
    if is_for_a_program or bare["scheme"] or not CODE_OR_PROSE.fullmatch(value):
        return bare
    # "password: swordfish" on a line of its own, but not "Invalid token: expired".
    return bare if _fills_its_line(setting, bare) else None


def _fills_its_line(setting: re.Match[str], value: re.Match[str]) -> bool:
    before = setting.string[max(setting.start() - 40, 0) : setting.start()]
    return bool(LINE_START.search(before) and LINE_END.match(setting.string, value.end()))
