"""Writes a command line out again, without the text that it carries into files and programs.

It is rebuilt from its tokens, so only what is known to name something comes through:
`cat > notes.md <<EOF …` becomes `cat > notes.md << [withheld: 812 characters]`.
"""

import re
import shlex
from dataclasses import dataclass, field
from itertools import dropwhile, groupby, pairwise

from profiles.policy.arguments import ROOTED
from profiles.policy.footprint import Deed
from profiles.policy.shell.handlers import FD_ACTIONS, FIND_ACTIONS, SED_SUFFIX
from profiles.policy.shell.limits import MAX_CHARACTERS, MAX_DEPTH, TOO_DEEP, OverLimitError
from profiles.policy.shell.programs import Call, read_call, table
from profiles.policy.shell.tokens import (
    ASSIGNMENT,
    Arithmetic,
    Array,
    Outline,
    Part,
    Redirect,
    Substitution,
    Text,
    Variable,
    Word,
    outline_of,
)
from profiles.policy.shell.words import ANYTHING, shown

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between the words of a sentence.
UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]{8}"
NAME = re.compile(rf"(?!.{{0,200}}{UNSPACED})" + r"[\w@%+=:,./~^*?!#${}\[\]-]{0,200}")
# What a destructive command is aimed at, as in `app in (a,b)` or `aws_instance.web["a"]`.
TARGET = re.compile(r"""[\w @:,./~*!()\[\]"'-]{0,200}""")
LIKE_A_PATH = re.compile(r"[\w .~-]{0,200}(?:/[\w ./~-]{0,300}|\.\w{1,5})")
PLACE = re.compile(r"(?!data:)[^\n]{0,500}")
PLACE_ROLES = {
    *("read", "write", "edit", "delete", "touch", "new-folder", "source", "target", "directory"),
    *("names", "mount", "code-file", "script-file", "sql-file", "package"),
    *("url", "host", "repository"),
}
UPLOADED_FILE = re.compile(r"(?:[\w.-]+=)?@\S{1,500}")
LINE_RANGES = re.compile(r"(?:[\d$]+(?:,[\d$]+)?[pdq];?)+")
# Each statement, up to its first value or bracket. What is quoted or a comment is passed over.
STATEMENT = re.compile(
    r"""(?P<start>(?:(?<=[;\n])|(?<=\*/)|\A)[ \t]*+(?:alter|begin|commit|copy|create|db(?=\.)|delete
        |drop|flush(?:all|db)|grant|insert|revoke|rollback|select|truncate|update|use|with)\b
        (?:(?:\b(?:table|schema|database|exists|truncate|from|into|update)\s+|(?<=["`\w])\.)
            ["`][\w -]{1,64}["`] | \(\) | [\w\s.,*=<>]){0,500};?\s*+)
    | '(?:\\.|[^'\\])*+'? | "(?:\\.|[^"\\])*+"? | `[^`]*+`? | --[^\n]*+ | /\*.*?(?:\*/|\Z)
    | (?P<tag>\$\w{0,64}\$).*?(?:(?P=tag)|\Z)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
POWERSHELL_HERE_STRING = re.compile(r"""@['"]\r?\n""")
TOKEN = re.compile(r"w\d+")


def withheld_text(size: int) -> str:
    return f"[withheld: {size:,} character{'s' * (size != 1)}]"


def redacted_sql(sql: str) -> str:
    """What each statement does and to which table, without its values."""
    written, end = "", 0
    for found in STATEMENT.finditer(sql[:MAX_CHARACTERS]):
        if found["start"]:
            skipped = found.start() - end
            written += f"{withheld_text(skipped)} " * bool(skipped) + found[0]
            end = found.end()
            if "stdin" in found[0].lower():  # Rows follow, with no quotes.
                break
    return written + withheld_text(len(sql) - end) * (end < len(sql))


def redacted(command: str) -> tuple[str, set[str], set[str]]:
    """The line, and the words left in it and taken out. One we cannot read is withheld whole."""
    try:
        if len(command) <= MAX_CHARACTERS:
            first = Redactor(hides_variables=False)
            first.code(command)
            if not first.has_withheld:
                return command, first.kept, set()
            # `text=…; echo $text` carries its text in a variable.
            second = Redactor(hides_variables=first.carries_variables)
            return second.code(command), second.kept, second.hidden - second.kept
    except (OverLimitError, RecursionError):
        pass
    return withheld_text(len(command)), set(), set()


@dataclass
class Redactor:
    hides_variables: bool
    """Whether to withhold what is assigned, looped over, or passed to a function or a script."""
    kept: set[str] = field(default_factory=set)
    hidden: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    has_withheld: bool = False
    carries_variables: bool = False
    depth: int = 0

    def code(self, code: str) -> str:
        outline = outline_of(code, self.depth)
        if outline.is_broken or POWERSHELL_HERE_STRING.search(code):
            return self.marker(len(code))
        comments = f" # {self.marker(outline.commented)}" if outline.commented else ""
        return self.script(outline) + comments

    def script(self, outline: Outline) -> str:
        """Between its operators and keywords, each run of tokens is one command."""
        runs = [list(run) for _, run in groupby(outline.pieces, lambda p: bool(TOKEN.fullmatch(p)))]
        written = []
        padded = [[""], *runs, [""], []]
        for before, run, after, then in zip(*(padded[at:] for at in range(4)), strict=False):
            if not TOKEN.fullmatch(run[0]):
                written += [piece for piece in run if piece not in {">", "\n"}]
                continue
            words, redirects = tokens_of(outline, run)
            if before[-1] == "function" or after[0] == "(":
                self.functions.update(map(value_of, words))
            # What is piped to a shell or a database is run, and is no file's text.
            values, piped = list(map(value_of, words)), ""
            if after == ["|"]:
                piped = input_role(list(map(value_of, tokens_of(outline, then)[0])))
            if before[-1] == "in":
                written += map(self.datum, words)
            elif piped and len(words) == 2 and values[0] in {"echo", "printf"}:
                written += [self.word(words[0]), self.run_as(piped, words[1])]
            else:
                written += self.command(words)
            role = (piped if values == ["cat"] else input_role(values)) if redirects else ""
            written += [self.redirect(each, role) for each in redirects]
        return "".join(each if each == ";" else f" {each}" for each in written).strip(" ;")

    def redirect(self, redirect: Redirect, role: str) -> str:
        operator = redirect.descriptor + redirect.operator
        if "<<" in operator and role and not redirect.descriptor:
            return f"<<< {self.run_as(role, redirect.target)}"
        if "<<" in operator:
            self.carries_variables |= any(not isinstance(p, Text) for p in redirect.target)
            return f"{operator} {self.marker(len(value_of(redirect.target)))}"
        return operator + " " * (operator[-1] != "&") + self.word(redirect.target)

    def command(self, words: list[Word]) -> list[str]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise OverLimitError(TOO_DEEP)
        count = next((at for at, w in enumerate(words) if not is_assignment(w)), len(words))
        written = [self.datum(word) for word in words[:count]]
        if words[count:]:
            written += self.program(words[count:])
        self.depth -= 1
        return written

    def program(self, words: list[Word]) -> list[str]:
        values = [value_of(word) for word in words]
        call = read_call(without_sed_suffix(values))
        roles = call.by_role()
        own, actions = len(words), FIND_ACTIONS | FD_ACTIONS
        if call.program.handler in {"find", "fd"}:
            own = next((at + 1 for at, value in enumerate(values) if value in actions), own)
        elif handed_on := roles["command"] or roles["joined-code"]:
            own = max(own - len(handed_on), 1)
        is_carrier = call.name in table().carriers
        self.carries_variables |= is_carrier and call.name.endswith(("env", "envsubst"))
        # A value is known by its text, since a call does not say where each came from.
        role_of = {value: role for role, each in roles.items() for value in each}
        role_of |= {v: "script" for option, v in call.values if option.name in table().text_options}
        role_of |= {v: "script" for flag, v in pairwise(values) if flag in table().text_options}
        # To PowerShell, a line that starts with a string prints it.
        is_program = is_name(words[0]) or (is_place(words[0]) and ROOTED.match(values[0]))
        written = [self.word(words[0]) if is_program else self.withheld(words[0])]
        for word, value in zip(words[1:own], values[1:], strict=False):
            flag = ""
            if value not in role_of and value.startswith("-") and call.name != "printf":
                attached = (v for _, v in call.values if v and value.endswith(v))
                flag = value.removesuffix(max(attached, key=len, default=""))
                if flag == value and is_name(word):
                    written.append(self.word(word))
                    continue
                flag = flag if NAME.fullmatch(flag) and starts_with(word, flag) else ""
            rest, role = after(word, flag), role_of.get(value.removeprefix(flag), "text")
            self.kept.add(flag.rstrip("="))
            written.append(flag + self.argument(rest, role, call, is_carrier))
        if roles["joined-code"] and words[own:]:
            return [*written, self.nested(tuple(p for w in words[own:] for p in (*w, Text(" "))))]
        return written + self.command(words[own:])

    def argument(self, word: Word, role: str, call: Call, is_carrier: bool) -> str:
        value, handler = value_of(word), call.program.handler
        if role in {"code", "joined-code", "sql"}:
            return self.run_as(role, word)
        if role in PLACE_ROLES or handler in {"cd", "tee"}:
            is_plain = is_name(word) or is_address(word) or LIKE_A_PATH.fullmatch(value)
            is_shown = is_place(word) and bool(is_plain or not may_be_text(value, role, call))
        elif role in {"script", "patch", "attached", "upload"}:
            is_shown = role != "script" and bool(UPLOADED_FILE.fullmatch(value))
        elif is_carrier or call.name.startswith(("$", ANYTHING)):
            is_range = handler == "sed" and LINE_RANGES.fullmatch(value)
            is_shown = bool(is_range) or value in call.subcommands
        elif handler in {"declare", "set"} or call.name in self.functions or "-c" in call.flags:
            return self.datum(word)
        else:
            is_target = TARGET.fullmatch(literal_of(word)) and is_destructive(call)
            is_shown = is_name(word) or is_address(word) or bool(is_target)
        return self.word(word) if is_shown else self.withheld(word)

    def run_as(self, role: str, word: Word) -> str:
        if role != "sql":
            return self.nested(word)
        sql = value_of(word)
        if is_name(word) or (left := redacted_sql(sql)) == sql:
            return self.word(word)
        self.has_withheld = True
        self.carries_variables |= any(not isinstance(part, Text) for part in word)
        return shlex.quote(shown(left)) + self.substitutions(word)

    def nested(self, word: Word) -> str:
        """Shell code, as in `bash -c`."""
        if not literal_of(word).strip():  # As in `eval "$(curl …)"`.
            return self.word(word).strip()
        self.kept.discard(code := value_of(word))
        return shlex.quote(shown(self.code(code))) + self.substitutions(word)

    def substitutions(self, word: Word) -> str:
        """They run first, and the code that they are written into shows only a gap for each."""
        return "".join(self.part(part) for part in word if isinstance(part, Substitution))

    def datum(self, word: Word) -> str:
        """A value that a variable will hold."""
        assignment = ASSIGNMENT.match(value_of(word))
        name = assignment[0] if assignment and starts_with(word, assignment[0]) else ""
        if is_name(word) and not self.hides_variables:
            return self.word(word)
        return name + self.withheld(after(word, name))

    def word(self, word: Word) -> str:
        self.kept.add(value_of(word))
        return "".join(map(self.part, word))

    def withheld(self, word: Word) -> str:
        """What it expands is still shown, since that can run a command."""
        expansions = [part for part in word if isinstance(part, Variable | Substitution)]
        self.carries_variables |= bool(expansions)
        size = len(literal_of(word))
        self.has_withheld = True
        self.hidden.add(value_of(word))
        bare = (Variable(p.name, p.quoted) if isinstance(p, Variable) else p for p in expansions)
        return (self.marker(size) if size else "") + "".join(map(self.part, bare)) or "''"

    def marker(self, size: int) -> str:
        self.has_withheld = True
        return withheld_text(size)

    def part(self, part: Part) -> str:
        match part:
            case Text(text, quoted):
                return shlex.quote(text) if quoted else text
            case Variable(name, quoted, operator, operand):
                text = f"${{{name}{operator}{self.word(operand)}}}"
            case Substitution(script, quoted, opener):
                text, quoted = f"{opener}{self.script(script)})", quoted and opener == "$("
            case Arithmetic(expression):
                return f"$(({shown(value_of(expression))}))"
            case Array(items):
                return f"({' '.join(map(self.word, items))})"
        return f'"{text}"' if quoted else text


def tokens_of(outline: Outline, run: list[str]) -> tuple[list[Word], list[Redirect]]:
    tokens = [outline.tokens[int(piece[1:])] for piece in run if TOKEN.fullmatch(piece)]
    redirects = [token for token in tokens if isinstance(token, Redirect)]
    return [token for token in tokens if not isinstance(token, Redirect)], redirects


def input_role(values: list[str]) -> str:
    """Whether the command runs its standard input as "code" or as "sql". Otherwise it is empty."""
    for _ in range(MAX_DEPTH):
        if not (values := list(dropwhile(ASSIGNMENT.match, values))):
            break
        call = read_call(values)
        if call.name == "su" or call.flags & {"-S", "--stdin"}:  # It reads a password first.
            break
        roles = call.by_role()
        if not (values := roles["command"] or " ".join(roles["joined-code"]).split()):
            has_its_own = any(roles[role] for role in ("code", "code-file", "sql", "sql-file"))
            is_run = call.program.stdin in {"code", "sql"} and not has_its_own
            return call.program.stdin if is_run else ""
        if call.program.handler == "xargs":
            break
    return ""


def may_be_text(value: str, role: str, call: Call) -> bool:
    """After a flag that we don't know, its value or a pattern can stand where a place would."""
    known = {option.name for option in call.program.options.values()}
    has_text = role in {"url", "host"} or call.program.operands.startswith(("text", "script"))
    is_loose = any(has_text or flag.startswith("--") for flag in call.flags - known)
    return is_loose and value in call.operands and not ROOTED.match(value)


def is_destructive(call: Call) -> bool:
    is_checkout = (call.name, *call.subcommands) == ("git", "checkout")
    return is_checkout or bool(set(table().outcomes("deeds", call)) - {Deed.PUBLISH_PACKAGE})


def value_of(word: Word) -> str:
    """Its text without quotes. A variable stays as it was written."""
    return "".join(
        part.text
        if isinstance(part, Text)
        else f"${{{part.name}}}"
        if isinstance(part, Variable)
        else ANYTHING
        for part in word
    )


def literal_of(word: Word) -> str:
    """All the text that is written in it, outside any command that it runs."""
    texts = []
    for part in word:
        match part:
            case Text(text):
                texts.append(text)
            case Variable(operand=inner) | Arithmetic(inner):
                texts.append(literal_of(inner))
            case Array(items):
                texts += map(literal_of, items)
    return "".join(texts)


def is_name(word: Word) -> bool:
    return bool(NAME.fullmatch(literal_of(word)))


def is_place(word: Word) -> bool:
    return bool(PLACE.fullmatch(literal_of(word)))


def is_address(word: Word) -> bool:
    return "://" in (value := value_of(word)) and " " not in value and is_place(word)


def is_assignment(word: Word) -> bool:
    return bool(ASSIGNMENT.match(value_of(word[:1])))


def starts_with(word: Word, prefix: str) -> bool:
    return bool(word) and isinstance(word[0], Text) and word[0].text.startswith(prefix)


def after(word: Word, prefix: str) -> Word:
    match word:
        case (Text(text, quoted), *rest) if prefix:
            return (Text(text.removeprefix(prefix), quoted), *rest)
    return word


def without_sed_suffix(values: list[str]) -> list[str]:
    pairs = pairwise(["", *values])
    is_sed = table().is_handled_by(values[0], "sed")
    return [v for flag, v in pairs if not (is_sed and flag == "-i" and SED_SUFFIX.fullmatch(v))]
