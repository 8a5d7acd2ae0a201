"""Reads a program's arguments by what programs.toml says of it."""

import posixpath
import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase, translate
from functools import cache
from importlib.resources import files
from itertools import islice, product
from typing import Any

from profiles.policy.footprint import Command, Deed
from profiles.policy.shell.limits import MAX_FLAGS, MAX_WORD_LENGTH, MAX_WORDS
from profiles.policy.shell.words import is_known, shown

# From an operand in one of these roles on, flags belong to another program.
HANDED_ON = {"command", "joined-code"}
VERSIONED = re.compile(r"(python|pypy|pip|node|ruby|perl|php|lua)[\d.]+")
USUAL_FOLDERS = {
    *("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"),
    *(".venv/bin", "venv/bin", "node_modules/.bin"),
}
OFF = {"false", "none", "0", "no"}


@dataclass(frozen=True)
class Option:
    name: str
    role: str = ""
    """Of its value, if it takes one."""

    def value_from(self, rest: Iterator[str]) -> str:
        count = {"attached": 0, "pair": 2}.get(self.role, 1)
        return " ".join(islice(rest, count))


@dataclass(frozen=True)
class Program:
    """A program or one of its subcommands. programs.toml explains the fields."""

    options: dict[str, Option] = field(default_factory=dict)
    operands: str = "any..."
    instead: dict[str, str] = field(default_factory=dict)
    implies: dict[str, str] = field(default_factory=dict)
    stdin: str = ""
    prints: str = ""
    handler: str = ""
    place: str = ""
    wrapper: bool = False
    starts_tools: bool = False
    style: str = ""
    subcommands: "dict[str, Program]" = field(default_factory=dict)

    def roles(self, flags: set[str]) -> list[str]:
        for wanted, operands in self.instead.items():
            if all(flags.intersection(each.split("|")) for each in wanted.split()):
                return operands.split()
        return self.operands.split()

    def option(self, spelling: str) -> Option | None:
        if spelling in self.options or self.style != "abbreviated" or len(spelling) < 3:
            return self.options.get(spelling)
        found = {option for name, option in self.options.items() if name.startswith(spelling)}
        return found.pop() if len(found) == 1 else None


@dataclass
class Call:
    """A program's arguments, told apart."""

    name: str
    program: Program
    folder: str = ""
    subcommands: list[str] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)
    values: list[tuple[Option, str]] = field(default_factory=list)
    loose_words: int = 0
    before_dashes: int | None = None
    """How many operands came before `--`."""
    starts_tool: bool = False
    """Its operands are another program's command line, as in `yarn prisma migrate reset`."""
    only_starts: bool = False
    """This call is a wrapper though its program need not be, as in `bash -c`."""
    may_start_more: bool = False
    """It may start something that is not listed, so it is no mere wrapper."""

    @property
    def words(self) -> list[str]:
        return self.subcommands + self.operands

    def values_of(self, *names: str) -> list[str]:
        return [value for option, value in self.values if option.name in names]

    def by_role(self) -> dict[str, list[str]]:
        """Its operands and its options' values, by what each is to the program."""
        found = defaultdict(list)
        for option, value in self.values:
            found[option.role].append(value)
        roles, operands = self.program.roles(self.flags), list(self.operands)
        if len(roles) > 1 and roles[-2].endswith("...") and len(operands) >= len(roles):
            found[roles.pop()].append(operands.pop())
        for index, operand in enumerate(operands):
            found[role_at(roles, index)].append(operand)
        if self.starts_tool:
            found["command"] = list(self.operands)
        return found

    def as_command(self, does: frozenset[Deed] = frozenset()) -> Command:
        words = self.words
        return Command(
            shown(self.name)[:MAX_WORD_LENGTH],
            tuple(shown(word)[:MAX_WORD_LENGTH] for word in words[:MAX_WORDS]),
            frozenset(shown(flag)[:MAX_WORD_LENGTH] for flag in sorted(self.flags)[:MAX_FLAGS]),
            does,
            is_known=len(words) <= MAX_WORDS
            and len(self.flags) <= MAX_FLAGS
            and all(map(is_known, (self.name, *words, *self.flags))),
            is_wrapper=(self.program.wrapper or self.only_starts)
            and not (self.folder or self.may_start_more),
            folder=shown(self.folder)[:MAX_WORD_LENGTH],
            loose_words=min(self.loose_words, len(words), MAX_WORDS),
        )


def role_at(roles: list[str], index: int) -> str:
    repeated = next((at for at, role in enumerate(roles) if role.endswith("...")), len(roles) - 1)
    return roles[min(index, repeated)].removesuffix("...")


def program_name(path: str) -> str:
    name = path.rpartition("/")[2].removesuffix(".exe")
    if is_known(name) and name.find("@") > 0:
        name = name.partition("@")[0]  # npx takes `vercel@latest`.
    if name.lower() in table().programs:  # macOS finds `RM` too.
        return name.lower()
    versioned = VERSIONED.fullmatch(name)
    return versioned[1] if versioned else name


def read_call(arguments: Sequence[str]) -> Call:
    name = program_name(arguments[0])
    call = Call(name, table().programs.get(name, UNLISTED))
    if "/" in arguments[0]:
        folder = posixpath.normpath(posixpath.dirname(arguments[0]))
        is_usual = folder in USUAL_FOLDERS and ".." not in arguments[0]
        call.folder = "" if is_usual else folder
    rest, after_unknown_flag = iter(arguments[1:]), False
    for argument in rest:
        takes_flags = call.before_dashes is None and call.program.style != "no-flags"
        if takes_flags and argument == "--":
            call.before_dashes = len(call.operands)
        elif takes_flags and argument.startswith("-") and argument != "-":
            after_unknown_flag = not read_flag(call, argument, rest)
            continue
        elif takes_flags and call.program.style == "plus" and argument.startswith("+"):
            if argument.endswith(("+o", "+O")):
                next(rest, "")
        else:
            read_word(call, argument, rest, after_unknown_flag)
        after_unknown_flag = False
    for flag, implied in call.program.implies.items():
        if flag in call.flags:
            call.flags.update(implied.split())
            if not flag.startswith("--"):  # `-D` is only a spelling of `--delete --force`.
                call.flags.remove(flag)
    return call


def read_word(call: Call, word: str, rest: Iterator[str], after_unknown_flag: bool) -> None:
    program = call.program
    if len(call.operands) == call.loose_words and word in program.subcommands:
        call.program = program.subcommands[word]
        call.subcommands.append(word)
        call.operands, call.loose_words = [], 0
        return
    roles = program.roles(call.flags)
    role = role_at(roles, len(call.operands))
    if program.starts_tools and not call.operands and role in {"any", "script-file"}:
        # `yarn npm publish` is yarn's own.
        call.starts_tool = word != "npm" and table().has_deeds(program_name(word))
    call.operands.append(word)
    if call.starts_tool or "argument..." in roles or role in HANDED_ON:
        call.operands += rest
    elif after_unknown_flag and len(call.words) == call.loose_words + 1:
        call.loose_words += 1


def read_flag(call: Call, argument: str, rest: Iterator[str]) -> bool:
    """False if the next word may be its value, for all we know."""
    program = call.program
    spelling, equals, value = argument.partition("=")
    if program.style == "single-dash" and len(spelling) > 2:
        spelling = f"--{spelling.lstrip('-')}"
    if not spelling.startswith("--") and spelling not in program.options:
        return read_letters(call, argument, rest)
    option = program.option(spelling)
    name = option.name if option else spelling
    if name.startswith("--no-"):
        call.flags.discard(f"--{name[5:]}")
    if option and option.role:
        call.values.append((option, value if equals else option.value_from(rest)))
    elif equals and value.lower() in OFF:
        call.flags.discard(name)
        return True
    elif equals:
        call.values.append((Option(name, "text" if option else "any"), value))
    call.flags.add(name)
    return bool(option or equals)


def read_letters(call: Call, argument: str, rest: Iterator[str]) -> bool:
    """Reads `-rf`, `-n5` or `-am message`."""
    option = None
    for at, letter in enumerate(argument[1:MAX_WORD_LENGTH], 2):
        option = call.program.options.get(f"-{letter}")
        if not (option or letter.isalpha()):
            if at == 2 or not is_known(letter):
                call.flags.add(argument if at == 2 else f"-{letter}")
            return True
        call.flags.add(option.name if option else f"-{letter}")
        if option and option.role:
            call.values.append((option, argument[at:] or option.value_from(rest)))
            break
    return option is not None


def parse_pattern(pattern: str) -> Command:
    """A rule's `git push -f`, spelled as `analyse` spells commands. Raises `ValueError`."""
    return parse_wrapped(pattern)[0]


def parse_wrapped(pattern: str) -> list[Command]:
    """The pattern and what it starts: `uv run pytest` is `uv run` and then `pytest`."""
    try:
        arguments = shlex.split(pattern)
    except ValueError:
        raise ValueError(f"The command “{pattern}” has a quote that is not closed.") from None
    if not arguments or not program_name(arguments[0]) or arguments[0].startswith("-"):
        raise ValueError("A command starts with a program, as in “git push”.")
    if {"|", "||", "&&", ";", "&", ">", ">>", "<"}.intersection(arguments):
        raise ValueError(f"“{pattern}” is more than one command. Each is judged by itself.")
    commands = []
    while arguments:
        call = read_call(arguments)
        for option, value in call.values:
            if value not in {"", "*"}:
                raise ValueError(
                    f"A rule cannot compare a flag's value. Leave “{value}” out of “{pattern}”, "
                    f"and it matches any {option.name}."
                )
        commands.append(call.as_command())
        arguments = call.by_role()["command"]
    return commands


@dataclass(frozen=True)
class Shape:
    """A line of the table's `deeds`, `reads` or `writes`, and what a call like it comes to."""

    words: list[list[str]]
    flags: list[list[str]]
    unless: list[str]
    outcome: str

    def fits(self, call: Call) -> bool:
        spelled = call.flags | {f"{option.name}={value}" for option, value in call.values}
        if not all(any(fits(flag, wanted) for flag in spelled) for wanted in self.flags):
            return False
        words = call.words[:MAX_WORDS]
        starts = set(range(call.loose_words + 1))
        for wanted in self.words:
            if wanted == ["..."]:
                starts = set(range(min(starts, default=len(words)), len(words)))
            else:
                starts = {at + 1 for at in starts if at < len(words) and fits(words[at], wanted)}
        verbs = [word for word in words[:3] if not word.startswith("-")]
        return bool(starts) and not any(fits(each, self.unless) for each in [*spelled, *verbs])


def fits(word: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(word[:MAX_WORD_LENGTH], pattern) for pattern in patterns)


@dataclass
class Table:
    programs: dict[str, Program]
    shapes: dict[str, dict[str, list[Shape]]]
    """By section, and then by program."""
    functions: dict[str, str]
    steering: re.Pattern[str]
    carriers: frozenset[str]
    text_options: frozenset[str]

    def knows(self, name: str) -> bool:
        return name in self.programs or self.has_deeds(name)

    def has_deeds(self, name: str) -> bool:
        return name in self.shapes["deeds"]

    def has_verbs(self, name: str) -> bool:
        """Whether its first word can make it do something that a person should hear of."""
        return any(shape.words for shape in self.shapes["deeds"].get(name, []))

    def is_handled_by(self, name: str, handler: str) -> bool:
        return self.programs.get(name, UNLISTED).handler == handler

    def outcomes(self, section: str, call: Call) -> list[str]:
        shapes = self.shapes[section].get(call.name, [])
        return [shape.outcome for shape in shapes if shape.fits(call)]


UNLISTED = Program()


@cache
def table() -> Table:
    source = tomllib.loads(files(__package__).joinpath("programs.toml").read_text("utf-8"))
    shapes: dict[str, dict[str, list[Shape]]] = {}
    for section in ("deeds", "reads", "writes"):
        shapes[section] = defaultdict(list)
        for outcome, lines in source[section].items():
            for line in lines:
                names, shape = read_shape(line, outcome, source["harmless"])
                for name in names:
                    shapes[section][name].append(shape)
    functions = {
        name: role for role, names in source["functions"].items() for name in names.split()
    }
    steering = re.compile("|".join(map(translate, source["steering"])))
    carriers, options = (frozenset(source["text"][key].split()) for key in ("programs", "options"))
    return Table(read_programs(source["programs"]), shapes, functions, steering, carriers, options)


def read_shape(line: str, outcome: str, harmless: list[str]) -> tuple[list[str], Shape]:
    names, *terms = (term.split("|") for term in line.split())
    words = [term for term in terms if term[0][0] not in "-!"]
    flags = [term for term in terms if term[0][0] == "-"]
    unless = {each.lstrip("!") for term in terms if term[0][0] == "!" for each in term}
    return names, Shape(words, flags, [*unless, *harmless], outcome)


def read_programs(entries: dict[str, dict[str, Any]]) -> dict[str, Program]:
    merged: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for names, entry in entries.items():
        options = read_options(entry.get("options", ""))
        for path in product(*(name.split("|") for name in names.split())):
            merged[path] |= entry | {"options": merged[path].get("options", {}) | options}
            for length in range(1, len(path)):
                merged[path[:length]].setdefault("options", {})
    built: dict[tuple[str, ...], Program] = {(): Program()}
    for path in sorted(merged, key=len):
        parent, entry = built[path[:-1]], merged[path]
        # Flags carry on past a subcommand, except git's: `-C` means something else there.
        inherited = {} if parent.handler == "git" else parent.options
        program = Program(style=parent.style, handler=parent.handler, operands=parent.operands)
        built[path] = replace(program, **entry | {"options": inherited | entry["options"]})
        parent.subcommands[path[-1]] = built[path]
    return built[()].subcommands


def read_options(text: str) -> dict[str, Option]:
    options: dict[str, Option] = {}
    for term in text.split():
        names, equals, role = term.partition("=")
        spellings = names.split("|")
        options |= dict.fromkeys(
            spellings, Option(spellings[-1], role or ("text" if equals else ""))
        )
    return options
