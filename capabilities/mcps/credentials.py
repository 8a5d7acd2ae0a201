"""Finding the credentials that were pasted into a config, to move them into secrets."""

import re
from collections.abc import Iterable, Iterator, Mapping

from agentsettings.common.masks import AUTH_SCHEME, TOKEN, snake_case
from capabilities.mcps.config import Config
from capabilities.models.secret import DESCRIPTIVE_NAME, is_ordinary
from capabilities.secrets.references import EITHER, REFERENCE, reference_to, referenced_names

SENSITIVE_NAME = re.compile(
    r"(token|secret|password|passwd|passphrase|credentials?|cookie|authorization|signature"
    r"|(api|access|private|secret|license)key|(^|_)(key|auth|bearer|pass|pwd|pat|sig|dsn|jwt))"
    r"s?(_(?!(file|path|dir|url|uri|endpoint|type|mode|method|name|limit)$)|$)"
)
# Matches more than masking does: a harmless value that is moved into a secret still works.
KNOWN_TOKEN = re.compile(
    r"(gh[pousr]_|github_pat_|glpat-|glsa_|sntry[su]_|ctx7sk-|xox[a-z]-|sk[-_]|AKIA|AIza|eyJ)"
    r"[\w.-]{16,}"
)
# A long run of letters and digits, or a UUID: nobody names a thing that way.
RANDOM_TEXT = re.compile(
    r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}|[\da-f-]{36}", re.IGNORECASE
)
PATH_OR_DIGEST = re.compile(r"^[/~.]|@(sha256:)?[\da-f]{40,}$")
PLAIN_VALUE = re.compile(r"\s*|true|false|yes|no|on|off|none|\d", re.IGNORECASE)
PLAIN_HEADER = re.compile(
    r"accept.*|content-type|user-agent|origin|referer|x-mcp-(toolsets|tools|readonly)|.*-version",
    re.IGNORECASE,
)

# Allows spaces, so that an address with a `${{ secrets.NAME }}` in it still matches.
URL = re.compile(r"(?P<scheme>[\w+.:-]+://)((?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)")
PATH_SEGMENT = re.compile(r"(?<=/)[^/]+")
PARAMETER = re.compile(r"(?<=[?&;#])([^=&;#?]+)=([^&;#]*)")
INNER_NAME = re.compile(r"""(?<![\w-])([\w-]++)\\?["']?\s*[:=](?!=)""")
ASSIGNMENT = re.compile(r"(?P<name>[\w.-]+)(?P<sign>=(?!=)|: *(?!//))(?P<value>.*)", re.DOTALL)


def without_credentials(
    config: Config, *, server: str, taken: Iterable[str] = ()
) -> tuple[Config, dict[str, str]]:
    """A valid config with references in place of its credentials, and the secrets to create."""
    mover = _Mover(server, set(taken))
    moved = dict(config)
    if "url" in config:
        moved["url"] = mover.setting("url", config["url"])
    if "headers" in config:
        moved["headers"] = {name: mover.header(name, v) for name, v in config["headers"].items()}
    if secret := config.get("oauth", {}).get("client_secret"):
        moved["oauth"] = config["oauth"] | {"client_secret": mover.setting("client_secret", secret)}
    if "env" in config:
        moved["env"] = {name: mover.setting(name, v) for name, v in config["env"].items()}
    if "args" in config:
        moved["args"] = list(mover.arguments(config["args"]))
    return moved, mover.secrets


def to_mask(config: Config, values: Mapping[str, str]) -> tuple[str, ...]:
    """The values of a config's secrets, without those that only put plain words in a header."""

    def is_plain(header: str, text: str) -> bool:
        whole = REFERENCE.fullmatch(text)
        if whole is None or _is_sensitive(whole[1]):
            return False
        # Under any other header, a person who wrote the reference may know better than we do.
        was_moved = snake_case(header) in snake_case(whole[1])
        is_told = was_moved or DESCRIPTIVE_NAME.search(snake_case(header)) is not None
        return is_told and _is_plain_words(header, values[whole[1]])

    headers = {name: v for name, v in config.get("headers", {}).items() if not is_plain(name, v)}
    return tuple(values[name] for name in referenced_names(config | {"headers": headers}))


class _Mover:
    def __init__(self, server: str, taken: set[str]) -> None:
        self.server, self.taken = server, taken
        self.secrets: dict[str, str] = {}

    def header(self, name: str, value: str) -> str:
        """Any header can carry a credential, so only one that is clearly plain stays."""
        is_known = PLAIN_HEADER.fullmatch(name) and not _is_token(AUTH_SCHEME.sub("", value))
        if is_known or (len(value) < 8 and not _is_sensitive(name)) or _is_plain_words(name, value):
            return value
        return self._move(name, value)

    def setting(self, name: str, value: str) -> str:
        if _is_sensitive(name) or AUTH_SCHEME.match(value) or _is_token(value):
            return self._move(name, value)
        if url := URL.fullmatch(value):
            return self._address(url)
        if any(map(_is_sensitive, INNER_NAME.findall(value))):
            return self._move(name, value)  # JSON, or a connection string, with one inside.
        looks_random = RANDOM_TEXT.search(value) and not PATH_OR_DIGEST.search(value)
        return self._move(name, value) if looks_random else value

    def arguments(self, args: list[str]) -> Iterator[str]:
        for before, argument in zip(["", *args], args, strict=False):
            is_value = re.fullmatch(r"-[\w-]+", before) and not argument.startswith("-")
            flag = before if is_value else "argument"
            pair = ASSIGNMENT.fullmatch(argument)
            if pair and not _is_sensitive(flag) and not URL.fullmatch(argument):
                move = self.header if flag in {"-H", "--header"} else self.setting
                yield pair["name"] + pair["sign"] + move(pair["name"], pair["value"])
            else:
                yield self.setting(flag, argument)

    def _address(self, url: re.Match[str]) -> str:
        login = ""
        if url["user"]:
            user, _, password = url["user"].partition(":")
            if password:
                login = f"{self.setting('user', user)}:{self._move('password', password)}@"
            else:
                login = url["user"].replace(user, self._move("token", user), 1) + "@"
        path = re.split(r"[?#]", url["rest"])[0]
        query = url["rest"].removeprefix(path)
        path = PATH_SEGMENT.sub(lambda segment: self.setting("path", segment[0]), path)
        query = PARAMETER.sub(lambda pair: f"{pair[1]}={self.setting(pair[1], pair[2])}", query)
        return url["scheme"] + login + url["host"] + path + query

    def _move(self, hint: str, text: str) -> str:
        scheme = found[0] if (found := AUTH_SCHEME.match(text)) else ""
        value = text.removeprefix(scheme)
        if EITHER.search(value) or PLAIN_VALUE.fullmatch(value):
            return text
        name = next((name for name, known in self.secrets.items() if known == value), None)
        name = name or self._free_name(hint)
        self.secrets[name] = value
        return scheme + reference_to(name)

    def _free_name(self, hint: str) -> str:
        server, hint = snake_case(self.server), snake_case(hint)[:50]
        stem = (hint if hint.startswith(f"{server}_") else f"{server}_{hint}").upper()
        stem = f"MCP_{stem}" if stem[0].isdigit() else stem
        name, number = stem, 1
        while name in self.taken or name in self.secrets:
            number += 1
            name = f"{stem}_{number}"
        return name


def _is_plain_words(header: str, value: str) -> bool:
    is_marked = _is_sensitive(header) or AUTH_SCHEME.match(value) or _is_token(value)
    return not is_marked and is_ordinary(header, value)


def _is_token(value: str) -> bool:
    return bool(TOKEN.match(value) or KNOWN_TOKEN.match(value))


def _is_sensitive(name: str) -> bool:
    words = snake_case(name)
    return SENSITIVE_NAME.search(words) is not None and not words.startswith(("no_", "max_"))
