"""Cuts a command line into words, and an outline of its grammar for tree-sitter.

Given raw text, tree-sitter-bash misreads ordinary things, some without reporting an error: it joins
the line after `a | b | c` to `c`, cuts `$a-$b.c` in two, and skips backticks in a here-document.
So each word is replaced by its number, and `a | b "c d" > e` is parsed as `w0 | w1 w2 w3`.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby

from profiles.policy.shell.limits import MAX_DEPTH, MAX_TOKENS, TOO_DEEP, TOO_LONG, OverLimitError


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class Variable:
    """As in `${name:-operand}`."""

    name: str
    quoted: bool
    operator: str = ""
    operand: "Word" = ()


@dataclass(frozen=True)
class Substitution:
    script: "Outline"
    quoted: bool
    opener: str = "$("


@dataclass(frozen=True)
class Arithmetic:
    expression: "Word"


@dataclass(frozen=True)
class Array:
    items: "tuple[Word, ...]"


Part = Text | Variable | Substitution | Arithmetic | Array
Word = tuple[Part, ...]


@dataclass
class Redirect:
    operator: str
    target: Word
    """A here-document's is its body."""
    descriptor: str = ""


@dataclass(eq=False)
class Outline:
    pieces: list[str] = field(default_factory=list)
    tokens: list[Word | Redirect] = field(default_factory=list)
    is_broken: bool = False
    commented: int = 0
    """How many characters of the whole line are in comments."""

    def number(self, token: Word | Redirect) -> str:
        self.tokens.append(token)
        return f"w{len(self.tokens) - 1}"


BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(#[^\n]*)?")
OPERATOR = re.compile(r"\n|;;&|;;|;&|&&|\|\||\|&|[;&|()]")
REDIRECT = re.compile(r"(\d{1,3}|\{\w{1,30}\}|)(<<<|<<-|<<|<>|<&|>&|>>|>\||&>>|&>|[<>](?!\())")
PREFIX = re.compile(r"!(?=[\s(])|time(?: -p)?(?=\s+(?:[({!]|(?:for|while|until|if)\s))")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[[^\]]*\])?(\+?)=")
PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
PLAIN_UNTIL = {
    '"': re.compile(r'[^"\\$`]+'),
    "}": re.compile(r"""[^}'"\\$`]+"""),
    "": re.compile(r"[^\\$`]+"),
}
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[\d@*#?$!-]")
BRACED = re.compile(
    r"([#!](?=[\w@*]))?(\w+|[@*#?$!-])?(\[[@*]\])?(:[-=?+]|[-=?+]|##?|%%?|[^}$`'\"\\]?)"
)
ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
LINE, JOINED_LINE = re.compile(r"[^\n]*"), re.compile(r"(?:[^\\\n]|\\.?)*+", re.DOTALL)
ESCAPE = re.compile(r"\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8}|[0-7]{1,3}|.)")
ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}

OPENERS = {"if", "then", "elif", "else", "while", "until", "do", "{"}
CLOSERS = {"fi", "done", "esac", "}"}
HEADERS = {"for", "select", "case", "function"}


def outline_of(text: str, depth: int = 0) -> Outline:
    scanner = Scanner(text, depth)
    outline = scanner.script()
    outline.is_broken |= scanner.is_broken
    outline.commented = scanner.commented
    return outline


def unescape(text: str) -> str:
    """Reads the escapes of `$'…'` and `printf`."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            number = int(code, 8)
        elif len(code) > 1:
            number = int(code[1:], 16)
        else:
            return ESCAPED.get(code, match[0])
        return chr(number) if 0 < number < 0xD800 else "\n"

    return ESCAPE.sub(character, text)


@dataclass
class Place:
    """Where in the grammar the next word falls, which decides whether it can be a keyword."""

    outline: Outline = field(default_factory=Outline)
    at_start: bool = True
    after_compound: bool = False
    in_pattern: bool = False
    header: list[str] = field(default_factory=list)
    parentheses: int = 0

    def add_operator(self, operator: str) -> None:
        if operator == "\n" and (self.in_pattern or self.header[:1] == ["case"]):
            return
        ends_group = operator == ")" and not self.in_pattern
        if operator in "()" and not self.in_pattern:
            self.parentheses += 1 if operator == "(" else -1
        if operator == "\n" and (self.after_compound or not self.at_start):
            operator = ";"
        self.after_compound = ends_group and self.outline.pieces[-1:] != ["("]
        self.in_pattern = operator in {";;", ";&", ";;&"} or (self.in_pattern and operator != ")")
        self.at_start, self.header = True, []
        self.outline.pieces.append(operator)

    def add_word(self, word: Word) -> None:
        text = bare(word)
        if self.is_keyword(text):
            if text == "do" and self.header:  # The grammar wants a semicolon in `for a do`.
                self.outline.pieces.append(";")
            self.in_pattern = text == "in" and self.header[0] == "case"
            self.header = [text] if text in HEADERS else []
            self.at_start = text in OPENERS or text in CLOSERS
            self.after_compound = text in CLOSERS
            self.outline.pieces.append(text)
            return
        self.header = [*self.header, text] if len(self.header) == 1 else []
        self.at_start = self.after_compound = False
        self.outline.pieces.append(self.outline.number(word))

    def add_redirect(self, redirect: Redirect) -> None:
        if self.after_compound:
            self.outline.pieces.append(">")
        else:
            self.at_start = False
        self.outline.pieces.append(self.outline.number(redirect))

    def is_keyword(self, text: str) -> bool:
        if self.in_pattern:
            return text == "esac"
        if len(self.header) == 2:
            return text in {"in", "do", "{"}
        return self.at_start and (text in OPENERS or text in CLOSERS or text in HEADERS)


def bare(word: Word) -> str:
    """The word's text, if it has no quotes and no expansions."""
    match word:
        case (Text(text, quoted=False),):
            return text
    return ""


class Scanner:
    def __init__(self, text: str, depth: int, outer: "Scanner | None" = None) -> None:
        self.text, self.at, self.depth = text, 0, depth
        self.root: Scanner = outer.root if outer else self
        self.tokens = self.commented = 0
        self.is_broken = False
        self.awaiting_bodies: list[Redirect] = []

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def skip(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.at += len(text)
        return found

    def expect(self, text: str) -> None:
        if not self.skip(text):
            self.root.is_broken = True

    def count(self, depth: int = 0) -> None:
        self.root.tokens += 1
        if self.root.tokens > MAX_TOKENS:
            raise OverLimitError(TOO_LONG)
        if self.depth + depth > MAX_DEPTH:
            raise OverLimitError(TOO_DEEP)

    def has_more(self) -> bool:
        if (blanks := self.take(BLANKS)) and blanks[1]:
            self.root.commented += len(blanks[1])
        return self.at < len(self.text)

    def script(self, nested: bool = False) -> Outline:
        place = Place()
        while self.has_more():
            self.count(place.parentheses)
            if nested and not (place.parentheses or place.in_pattern) and self.text[self.at] == ")":
                break
            if self.special_start(place):
                continue
            if redirect := self.take(REDIRECT):
                place.add_redirect(self.redirect(*redirect.groups()))
            elif operator := self.take(OPERATOR):
                place.add_operator(operator[0])
                if operator[0] == "\n":
                    self.here_documents(nested)
            else:
                place.add_word(self.word())
        if not nested:
            self.here_documents(nested)
        return place.outline

    def special_start(self, place: Place) -> bool:
        """Reads `!`, `time`, `[[ … ]]` and `(( … ))`, which have a grammar of their own."""
        if place.header == ["for"] and (expression := self.arithmetic("((")):
            words: list[Word] = [(Text("_"),), (Text("in"),), (expression,)]
        elif not place.at_start or place.in_pattern:
            return False
        elif self.take(PREFIX):
            return True
        elif expression := self.arithmetic("(("):
            words = [(Text("let"),), (expression,)]
        elif self.skip("[[ ") or self.skip("[[\n"):
            words = [(Text("test"),), *self.words_until("]]")]
        else:
            return False
        for word in words:
            place.add_word(word)
        return True

    def words_until(self, end: str) -> list[Word]:
        words = []
        while self.has_more() and not self.text.startswith(end, self.at):
            self.count()
            if word := self.word():
                words.append(word)
            else:
                self.at += 1
        self.expect(end)
        return words

    def redirect(self, descriptor: str, operator: str) -> Redirect:
        self.take(BLANKS)
        redirect = Redirect(operator, self.word(), descriptor)
        if not redirect.target:
            self.root.is_broken = True
        if operator in {"<<", "<<-"}:
            self.awaiting_bodies.append(redirect)
        return redirect

    def here_documents(self, nested: bool) -> None:
        for redirect in self.awaiting_bodies:
            texts = [part for part in redirect.target if isinstance(part, Text)]
            if len(texts) < len(redirect.target):
                self.root.is_broken = True
            delimiter = "".join(part.text for part in texts)
            is_quoted = any(part.quoted for part in texts)
            body = self.lines_until(delimiter, is_quoted, redirect.operator == "<<-", nested)
            redirect.target = (Text(body, True),) if is_quoted else self.inner(body).parts_until("")
        self.awaiting_bodies = []

    def lines_until(self, delimiter: str, is_quoted: bool, strips_tabs: bool, nested: bool) -> str:
        lines = []
        while self.at < len(self.text) and (match := self.take(LINE if is_quoted else JOINED_LINE)):
            line = match[0].replace("\\\n", "").lstrip("\t" if strips_tabs else "")
            if nested and line.startswith(f"{delimiter})"):
                self.at = self.text.index(")", match.start())
                break
            self.skip("\n")
            if line == delimiter:
                break
            lines.append(f"{line}\n")
        return "".join(lines)

    def inner(self, text: str) -> "Scanner":
        return Scanner(text, self.depth + 1, self)

    def word(self) -> Word:
        parts: list[Part] = []
        while self.at < len(self.text):
            if plain := self.take(PLAIN):
                parts.append(Text(plain[0]))
            elif self.text[self.at] in "'\"\\$`":
                parts += self.special(quoted=False)
            elif (opener := self.text[self.at : self.at + 2]) in {"<(", ">("}:
                parts.append(self.substitution(opener, quoted=True))
            elif not (opener[0] == "(" and self.parenthesised(parts)):
                break
        return joined(parts)

    def parenthesised(self, parts: list[Part]) -> bool:
        """Reads the rest of `name=(a b)`, or of a pattern such as `!(a|b)`."""
        before = bare(tuple(parts[-1:]))
        if not (before.endswith(tuple("?*+@!")) or ASSIGNMENT.fullmatch(before)):
            return False
        self.at += 1
        self.depth += 1
        array = Array(tuple(self.words_until(")")))
        self.depth -= 1
        if before.endswith("="):
            parts.append(array)
        else:
            parts[-1] = Text(f"{before[:-1]}*")
            self.root.is_broken |= not all(bare(item) for item in array.items)
        return True

    def parts_until(self, end: str, quoted: bool = True) -> Word:
        parts: list[Part] = []
        while self.at < len(self.text) and self.text[self.at] != end:
            if plain := self.take(PLAIN_UNTIL[end]):
                parts.append(Text(plain[0], quoted))
            else:
                parts += self.special(quoted, end)
        self.expect(end)
        return joined(parts)

    def special(self, quoted: bool, end: str = "") -> Word:
        """Reads what starts with a quote, a backslash, a dollar or a backtick."""
        if self.skip("\\"):
            character = self.text[self.at : self.at + 1]
            self.skip(character)
            if quoted and character not in f"$`\\\n{end}":
                character = f"\\{character}"
            return () if character == "\n" else (Text(character, True),)
        self.count()
        if self.skip('"') or (not quoted and self.skip('$"')):
            return self.parts_until('"') or (Text("", True),)
        if self.skip("'"):
            return (Text("'" if quoted else self.single_quoted(), True),)
        if not quoted and (string := self.take(ANSI_STRING)):
            return (Text(unescape(string[1]), True),)
        if self.text[self.at] == "$":
            return (self.expansion(quoted),)
        if backticks := self.take(BACKTICKS):
            code = re.sub(r'\\([$`\\"])' if end == '"' else r"\\([$`\\])", r"\1", backticks[1])
            return (Substitution(self.inner(code).script(), quoted),)
        self.at += 1
        self.root.is_broken = True
        return ()

    def single_quoted(self) -> str:
        start, end = self.at, self.text.find("'", self.at)
        self.at = end if end >= 0 else len(self.text)
        text = self.text[start : self.at]
        self.expect("'")
        return text

    def expansion(self, quoted: bool) -> Part:
        if expression := self.arithmetic("$(("):
            return expression
        if self.text.startswith("$(", self.at):
            return self.substitution("$(", quoted)
        self.at += 1
        while self.skip("\\\n"):
            self.root.is_broken = True  # The shell would join what follows to the dollar.
        if self.skip("{") and (braced := self.take(BRACED)):
            prefix, name, every, operator = braced.groups("")
            self.depth += 1
            operand = self.parts_until("}", quoted)
            self.depth -= 1
            return Variable(prefix + name + every, quoted, operator, operand)
        plain = self.take(NAME)
        return Variable(plain[0], quoted) if plain else Text("$", True)

    def substitution(self, opener: str, quoted: bool) -> Substitution:
        self.at += 2
        self.depth += 1
        outer_bodies, self.awaiting_bodies = self.awaiting_bodies, []
        script = self.script(nested=True)
        self.awaiting_bodies = outer_bodies + self.awaiting_bodies
        self.depth -= 1
        self.expect(")")
        return Substitution(script, quoted, opener)

    def arithmetic(self, opener: str) -> Arithmetic | None:
        """None if it is not one, as in `((a); b)`, which is two subshells."""
        if not self.text.startswith(opener, self.at):
            return None
        start, open_ones = self.at + len(opener), 1
        for match in re.compile(r"[()]").finditer(self.text, start):
            self.count()
            open_ones += 1 if match[0] == "(" else -1
            if not open_ones:
                if not self.text.startswith("))", match.start()):
                    break
                self.at = match.end() + 1
                return Arithmetic(self.inner(self.text[start : match.start()]).parts_until(""))
        return None


def joined(parts: list[Part]) -> Word:
    """Makes one part of neighbouring texts, so that a keyword cut by a line's end is whole."""
    if len(parts) < 2:
        return tuple(parts)
    word: list[Part] = []
    for quoted, run in groupby(parts, lambda part: part.quoted if type(part) is Text else None):
        if quoted is None:
            word += run
        else:
            word.append(Text("".join(part.text for part in run if type(part) is Text), quoted))
    return tuple(word)
