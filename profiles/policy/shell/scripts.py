"""Looks into code of other languages that a command line carries, as in `python -c` and `psql -c`.

It sees only a literal that is handed straight to a function that the table names. The rest is left
to the sandbox.
"""

import re
from collections.abc import Iterator

from profiles.policy import sql
from profiles.policy.shell.programs import table
from profiles.policy.shell.words import DOWNLOAD, MARKS

STRING_OR_COMMENT = re.compile(
    r"""(?P<quote>'''|\"\"\"|['"`])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*+)(?:(?P=quote)|\\?\Z)"""
    r"|(?:^|(?<=\s))(?:#|//)[^\n]*",
    re.DOTALL,
)
# In these, each string has been replaced by its number, as in `open("0", "1")`.
LITERAL = r'[rbf]{0,2}"(\d+)"'
FUNCTION = r"\b((?:\w++\.)?\w++)"
WRAPPED = r"(?:(?:\w{1,20}\.){0,2}(?:Path|expanduser|resolve|join|Request)\(){0,2}"
FROM_HOME = re.compile(
    r'\b(?:Path\.home|(?:os|require\("\d+"\))\.homedir)\(\)((?: ?[/+,] ?"\d+")++)'
)
ASSIGNED = re.compile(rf"\b(\w++) ?= ?{WRAPPED}{LITERAL}\){{0,2}} ?(?=[;\n]|$)")
CALL = re.compile(
    rf"{FUNCTION}\((?=\s{{0,40}}{WRAPPED}(?:{LITERAL}|(\w++))\){{0,2}}\s{{0,40}}"
    rf"(?:\)|,\s{{0,40}}(?:mode=)?(?:{LITERAL})?))"
)
METHOD = re.compile(rf"(?:\bPath\({LITERAL}\)\)?|\b(\w++))(?:\.expanduser\(\))?(\.\w++)\(")
LIST_CALL = re.compile(FUNCTION + r'\(\s{0,40}\[((?:\s{0,40}"\d+",?)++)\s{0,40}\]')
EVALUATES = re.compile(r"(?<![.\w])(?:exec|eval)\(")
FETCHES = re.compile(r"\b(?:urlopen|requests\.get|httpx\.get|fetch)\(")
CLIENT_COMMAND = re.compile(r"^[ \t]*+[\\.]\w.*", re.MULTILINE)
"""A line such as psql's `\\c app` ends with no semicolon."""
DROPS_COLLECTION = re.compile(
    r"\.drop(?:Database)?\(|^\s{0,40}(?i:flushall|flushdb)\b", re.MULTILINE
)


def without_strings(script: str) -> tuple[str, list[str]]:
    strings: list[str] = []

    def number(match: re.Match[str]) -> str:
        if not match["quote"]:
            return ""
        strings.append(re.sub(r"""\\(['"\\])""", r"\1", match["text"]))
        return f'"{len(strings) - 1}"'

    return STRING_OR_COMMENT.sub(number, script), strings


def role_of(function: str) -> str | None:
    functions = table().functions
    return functions.get(function) or functions.get(function.rpartition(".")[2])


def calls_in(script: str) -> Iterator[tuple[str, list[str]]]:
    """The role of each literal that it uses, and the literal. A command is several."""
    code, strings = without_strings(script)

    def from_home(match: re.Match[str]) -> str:
        names = [strings[int(number)].strip("/") for number in re.findall(r"\d+", match[1])]
        strings.append("/".join(["~", *names]))
        return f'Path("{len(strings) - 1}")'

    code = FROM_HOME.sub(from_home, code)
    named = dict(ASSIGNED.findall(code))
    for function, literal, name, mode in CALL.findall(code):
        if (number := literal or named.get(name)) and (role := role_of(function)):
            is_written = (
                function.endswith("open")
                and role == "read"
                and mode
                and set("wax+") & set(strings[int(mode)][:3])
            )
            yield "write" if is_written else role, [strings[int(number)]]
    for literal, name, method in METHOD.findall(code):
        if (number := literal or named.get(name)) and (role := table().functions.get(method)):
            yield role, [strings[int(number)]]
    for function, items in LIST_CALL.findall(code):
        if role_of(function) == "code":
            yield "command", [strings[int(number)] for number in re.findall(r"\d+", items)]


def runs_download(script: str, stdin: str | None) -> bool:
    code = without_strings(script)[0]
    return bool(EVALUATES.search(code) and (FETCHES.search(code) or DOWNLOAD in (stdin or "")))


def drops_data(query: str) -> bool:
    """For SQL, and for the shells of MongoDB and Redis."""
    if not re.search(r"drop|truncate|flush", query, re.IGNORECASE):
        return False
    query = CLIENT_COMMAND.sub(r"\g<0>;", MARKS.sub("x", query))
    return bool(DROPS_COLLECTION.search(without_strings(query)[0])) or sql.drops_data(query)
