"""Follows a command line as a shell would: its variables, its directory and its pipes."""

import re

from profiles.policy.footprint import Footprint
from profiles.policy.machine import Machine
from profiles.policy.shell import syntax
from profiles.policy.shell.effects import Run, Start
from profiles.policy.shell.findings import Findings
from profiles.policy.shell.handlers import follow
from profiles.policy.shell.limits import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    TOO_DEEP,
    TOO_LONG,
    OverLimitError,
)
from profiles.policy.shell.programs import table
from profiles.policy.shell.syntax import Statement
from profiles.policy.shell.tokens import (
    ASSIGNMENT,
    Outline,
    Redirect,
    Substitution,
    Text,
    Word,
    bare,
    outline_of,
)
from profiles.policy.shell.words import (
    ANYTHING,
    BREAK,
    UNREADABLE,
    Expander,
    Scope,
    unknown_like,
)

UNPARSED = "the command is not valid shell"
HAS_DEFAULT = re.compile(r"\$\{\w{1,100}:?[-=]")


def footprint_of(command: str, machine: Machine) -> Footprint:
    findings = Findings(machine)
    try:
        if len(command) > MAX_CHARACTERS:
            raise OverLimitError(TOO_LONG)
        command = UNREADABLE.sub(ANYTHING, command)
        walk = Walk(findings)
        walk.line(command, Scope(machine, machine.directory))
        # Nobody can tell what `cat "${FILE:-.env}"` reads, but `.env` is likely, so that is added.
        if walk.has_lost_track or HAS_DEFAULT.search(command):
            findings.start_over()
            Walk(findings).line(command, Scope(machine, machine.directory, guesses=True))
    except OverLimitError as error:
        findings.doubt(str(error))
    except RecursionError:  # Each kind of nesting has a limit, but a line can combine them.
        findings.doubt(TOO_DEEP)
    return findings.footprint()


class Walk:
    """Each step takes what is on its standard input, if anything, and returns what it prints."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.parsed: dict[Outline, Statement] = {}
        self.functions: dict[str, Statement] = {}
        self.uncalled: dict[int, Statement] = {}
        self.depth = 0
        self.has_lost_track = False

    def line(self, command: str, scope: Scope) -> None:
        self.script(outline_of(command), scope, None)
        # The agent's shell may live on, so a later line could call these.
        while self.uncalled:
            self.call_function(self.uncalled.popitem()[1], [ANYTHING], scope.child(), None)

    def script(self, outline: Outline, scope: Scope, stdin: str | None) -> str:
        if outline not in self.parsed:
            self.findings.budget.spend(len(outline.pieces))
            self.parsed[outline] = syntax.parse(outline)
        if outline.is_broken:
            self.findings.doubt(UNPARSED)
        return self.statement(self.parsed[outline], scope, stdin)

    def statement(self, statement: Statement, scope: Scope, stdin: str | None) -> str:
        self.depth += 1
        if self.depth > 4 * MAX_DEPTH:
            raise OverLimitError(TOO_DEEP)
        output = self.dispatch(statement, scope, stdin)
        self.findings.budget.spend(1 + len(scope.variables) // 50, output)
        self.depth -= 1
        return output

    def dispatch(self, statement: Statement, scope: Scope, stdin: str | None) -> str:  # noqa: C901
        match statement:
            case syntax.Simple():
                return self.simple(statement, scope, stdin)
            case syntax.Sequence(steps):
                return "".join([self.statement(step, scope, stdin) for step in steps])
            case syntax.Pipeline(stages):
                for stage in stages:
                    stdin = self.statement(stage, scope.child(), stdin)
                return stdin or ""
            case syntax.Subshell(body):
                return self.statement(body, scope.child(), stdin)
            case syntax.Maybe():
                return self.maybe(statement, scope, stdin)
            case syntax.Loop():
                return self.loop(statement, scope, stdin)
            case syntax.Redirected(body, redirects):
                stdin, targets = self.redirect(redirects, scope, stdin)
                return self.deliver(self.statement(body, scope, stdin), targets, scope)
            case syntax.Function(name, body):
                self.functions[name] = self.uncalled[id(body)] = body
            case syntax.Expanded(word):
                self.expander(scope, stdin).text(word)
        return ""

    def maybe(self, maybe: syntax.Maybe, scope: Scope, stdin: str | None) -> str:
        before, branches = scope.child(), self.findings.branches
        was_on = {folder: visited[-1] for folder, visited in branches.items()}
        output = self.statement(maybe.body, scope, stdin)
        for name, value in before.variables.items():
            if scope.variables.get(name) != value and not scope.guesses:
                scope.variables[name] = unknown_like(value, scope.variables.get(name))
                self.has_lost_track = True
        if maybe.is_expected:
            return output
        if scope.directory != before.directory:
            scope.directory = f"/{ANYTHING}"
        for folder, visited in branches.items():
            if visited[-1] != was_on.get(folder):
                visited[-1] = ANYTHING
        return output and f"\n{unknown_like(output)}"

    def loop(self, loop: syntax.Loop, scope: Scope, stdin: str | None) -> str:
        expander, outputs = self.expander(scope, stdin), []
        values = [value for word in loop.values for value in expander.fields(word)]
        for value in values or [ANYTHING]:
            scope.variables[loop.variable] = value
            outputs.append(self.statement(loop.body, scope, stdin))
        return "".join(outputs)

    def expander(self, scope: Scope, stdin: str | None) -> Expander:
        def substitute(substitution: Substitution) -> str:
            if substitution.opener == ">(":
                self.script(substitution.script, scope.child(), unknown_like(stdin))
                return "/dev/fd/63"
            output = self.script(substitution.script, scope.child(), stdin)
            if substitution.opener == "$(":
                return output.rstrip("\n")
            path = f"/dev/fd/{100 + len(self.findings.contents)}"
            self.findings.contents[path] = output
            return path

        return Expander(scope, self.findings.budget, substitute)

    def simple(self, simple: syntax.Simple, scope: Scope, stdin: str | None) -> str:
        count = next(
            (at for at, word in enumerate(simple.words) if not is_assignment(word)),
            len(simple.words),
        )
        assignments, words = simple.words[:count], simple.words[count:]
        expander, arguments = self.expander(scope, stdin), []
        declares = bool(words) and table().is_handled_by(bare(words[0]), "declare")
        for word in words:
            is_whole = declares and is_assignment(word)
            arguments += [expander.text(word)] if is_whole else expander.fields(word)
        stdin, targets = self.redirect(simple.redirects, scope, stdin)
        own = scope.child() if arguments and assignments else scope
        for word in assignments:
            own.assign(self.expander(own, stdin).text(word))
        if not arguments:
            # `$(<file)` prints the file.
            return self.deliver((stdin or "") if simple.redirects else "", targets, scope)
        before = dict(own.variables) if own is not scope else {}
        output = self.command(arguments, own, stdin)
        if own is not scope:  # `IFS= read line` sets `line` for good, and `IFS` only for now.
            scope.directory = own.directory
            scope.variables |= {
                name: value for name, value in own.variables.items() if before.get(name) != value
            }
        return self.deliver(output, targets, scope)

    def redirect(
        self, redirects: list[Redirect], scope: Scope, stdin: str | None
    ) -> tuple[str | None, list[tuple[Redirect, str]]]:
        """The standard input that they leave, and the files that they write."""
        targets = []
        for redirect in redirects:
            expander, operator = self.expander(scope, stdin), redirect.operator
            if operator.startswith("<<"):
                stdin = expander.text(redirect.target).replace(BREAK, " ")
                continue
            for name in expander.fields(redirect.target):
                if operator.endswith("&") and (name == "-" or name.rstrip("-").isdigit()):
                    continue
                if name.startswith(("/dev/tcp/", "/dev/udp/")):
                    self.findings.host(name.split("/")[3])
                    continue
                if operator.startswith("<"):
                    self.findings.read(name, scope)
                    stdin = self.findings.content(name, scope) or ANYTHING
                if ">" in operator:
                    targets.append((redirect, name))
        return stdin, targets

    def deliver(self, output: str, targets: list[tuple[Redirect, str]], scope: Scope) -> str:
        """Writes the output where it is redirected, and returns what is left for a pipe."""
        left = output
        for redirect, name in targets:
            is_output = redirect.descriptor in {"", "1"}
            content = output if is_output else ANYTHING
            if redirect.operator.endswith(">>"):
                content = (self.findings.content(name, scope) or "") + content
            self.findings.budget.spend(text=content)
            self.findings.write(name, scope, content=content)
            if is_output and name != "/dev/stdout":
                left = ""
        return left

    def command(self, arguments: list[str], scope: Scope, stdin: str | None) -> str:
        if body := self.functions.get(arguments[0]):
            self.uncalled.pop(id(body), None)
            output = self.call_function(body, arguments[1:], scope, stdin)
            # Its definition may not have run, so a program of that name is judged too.
            if not table().knows(arguments[0]):
                return output
        return self.start(Start(scope, stdin, arguments=arguments))

    def call_function(
        self, body: Statement, arguments: list[str], scope: Scope, stdin: str | None
    ) -> str:
        outer = scope.variables.get("@", ANYTHING)
        scope.variables["@"] = BREAK.join(arguments)
        output = self.statement(body, scope, stdin)
        scope.variables["@"] = outer
        return output

    def start(self, start: Start) -> str:
        if start.code is not None:
            self.findings.budget.spend(text=start.code)
            outline = outline_of(start.code.replace(BREAK, " "), self.depth // 4)
            return self.script(outline, start.scope, start.stdin)
        self.findings.budget.spend(len(start.arguments), "".join(start.arguments))
        self.depth += 3
        if self.depth > 4 * MAX_DEPTH:
            raise OverLimitError(TOO_DEEP)
        run = Run(self.findings, start)
        follow(run)
        printed = [self.start(each) for each in run.started]
        self.depth -= 3
        return run.output if run.output is not None else "".join(printed)


def is_assignment(word: Word) -> bool:
    match word:
        case (Text(text, quoted=False), *_):
            return bool(ASSIGNMENT.match(text))
    return False
