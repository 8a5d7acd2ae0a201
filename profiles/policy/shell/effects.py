"""What one program does with its arguments, by the role that the table gives each."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from profiles.policy.footprint import Deed
from profiles.policy.shell import scripts
from profiles.policy.shell.findings import Findings, absolute, normal
from profiles.policy.shell.limits import MAX_PATH_LENGTH
from profiles.policy.shell.programs import read_call, table
from profiles.policy.shell.tokens import ASSIGNMENT
from profiles.policy.shell.words import (
    ANYTHING,
    BREAK,
    DOWNLOAD,
    GLOB,
    MARKS,
    SOME_NAME,
    Glob,
    Scope,
    is_known,
    shown,
    unknown_like,
)

UNKNOWN_PROGRAM = "the program to run is only decided when the command runs"
URL = re.compile(r"(?:\w+\+)?(?:https?|ftps?|sftp|ssh|git|wss?|rsync)://\S+", re.IGNORECASE)
REMOTE_PATH = re.compile(r"(?![A-Za-z]:[/\\])[^/:]+:")
DISK = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|md|dm-|mapper/)")
# In a diff, or in the patches that Codex hands to `apply_patch`.
PATCHED_FILE = re.compile(
    r"^(?:\+\+\+ (?:b/)?|--- a/|\*\*\* (?:(?:Add|Update|Delete) File|Move to): )([^\t\n]+)",
    re.MULTILINE,
)
STDIN = {"-", "/dev/stdin", "/dev/fd/0"}


@dataclass
class Start:
    """A program to start with these arguments, or else shell code to run."""

    scope: Scope
    stdin: str | None
    arguments: list[str] = field(default_factory=list)
    code: str | None = None


class Run:
    def __init__(self, findings: Findings, start: Start) -> None:
        self.findings, self.machine = findings, findings.machine
        self.scope, self.stdin, self.arguments = start.scope, start.stdin, start.arguments
        self.call = read_call(start.arguments)
        self.roles = self.call.by_role()
        self.does: set[Deed] = set()
        self.started: list[Start] = []
        self.output: str | None = None
        """None if it prints whatever the programs that it starts do."""
        self.inputs = [start.stdin] if start.stdin is not None else []
        self.is_recursive = bool({"--recursive", "--archive"} & self.call.flags)
        self.fetches = False
        for folder in self.roles["directory"]:
            self.scope = self.scope.child()
            self.scope.directory = normal(absolute(folder, self.scope))

    def read_again(self, arguments: list[str]) -> None:
        self.call = read_call(arguments)
        self.roles = self.call.by_role()

    def apply_roles(self) -> None:
        self.check_program()
        self.does.update(map(Deed, table().outcomes("deeds", self.call)))
        for role, values in list(self.roles.items()):
            if act := ROLES[role]:
                for value in values:
                    act(self, value)
        for path in table().outcomes("reads", self.call):
            self.findings.read(path, self.scope)
        for path in table().outcomes("writes", self.call):
            self.findings.write(path, self.scope)
        if command := self.roles["command"]:
            self.start(command)
        if words := self.roles["joined-code"]:
            self.run_code(" ".join(words))
        self.take_stdin()
        if self.call.program.stdin and self.call.program.operands.endswith("argument..."):
            # `bash -c` and `python -m` do nothing but start what they are given.
            self.call.only_starts = bool(self.roles["code"] or self.roles["command"])
        code = "".join(self.roles["code"] + self.roles["joined-code"])
        # What `bash -c "pytest $X"` runs need not end with pytest.
        self.call.may_start_more = not is_known(code) or "--rcfile" in self.call.flags
        if any(map(changes_programs, self.scope.variables.items())):
            self.call.folder = ANYTHING

    def check_program(self) -> None:
        call, path = self.call, self.arguments[0]
        content = self.findings.content(path, self.scope) if "/" in path else None
        if URL.fullmatch(path):
            self.install(path)
        elif DOWNLOAD in call.name:
            self.does.add(Deed.RUN_DOWNLOAD)
        elif not is_known(call.name) or (isinstance(path, Glob) and GLOB.search(call.name)):
            self.findings.doubt(UNKNOWN_PROGRAM)
        elif content is not None:
            first_line = content.partition("\n")[0]
            if not first_line.startswith("#!") or re.search(r"\b(ba|z|da)?sh\b", first_line):
                self.run_code_file(path, self.arguments[1:])
            else:
                self.run_script(content)
        elif call.words and MARKS.fullmatch(call.words[0]) and table().has_verbs(call.name):
            self.findings.doubt(f"what {call.name} will do is only decided when the command runs")

    def take_stdin(self) -> None:
        """A shell, an interpreter or a database client that is given no code reads it from here."""
        role = self.call.program.stdin
        given = ("code", "joined-code", "code-file", "script", "script-file", "command")
        only_checks = role == "code" and bool(self.roles["read"])
        if role and not only_checks and not any(self.roles[each] for each in given):
            self.feed(role)

    def feed(self, role: str) -> None:
        code, self.stdin = self.stdin, None
        if code and (act := ROLES[role]):
            act(self, code)

    def doubt_target(self) -> None:
        name = shown(" ".join([self.call.name, *self.call.subcommands]))[:50]
        self.findings.doubt(f"what {name} will hit is only decided when the command runs")

    def exists(self, name: str) -> bool:
        path = absolute(name, self.scope)
        return self.is_file(path) or self.is_folder(path)

    def is_folder(self, path: str) -> bool:
        return is_askable(path) and self.machine.is_folder(self.findings.real(path))

    def is_file(self, path: str) -> bool:
        return is_askable(path) and self.machine.is_file(self.findings.real(path))

    # What it starts

    def inner_scope(self) -> Scope:
        program = self.call.program
        scope = self.scope if program.place == "same-shell" else self.scope.child()
        if program.place in {"server", "container"}:
            scope.place = program.place
            if program.place == "server":
                scope.directory = self.machine.home
        return scope

    def start(self, arguments: list[str]) -> None:
        scope, at = self.inner_scope(), 0
        while at < len(arguments) and (
            ASSIGNMENT.match(arguments[at]) or arguments[at] in {"-", "--"}
        ):
            scope.assign(arguments[at])
            at += 1
        if arguments[at:]:
            self.started.append(Start(scope, self.stdin, arguments[at:]))

    def run_code(self, code: str, arguments: list[str] | None = None) -> None:
        if code.lstrip().startswith(DOWNLOAD):
            self.does.add(Deed.RUN_DOWNLOAD)
            code = code.replace(DOWNLOAD, "", 1)
        scope = self.inner_scope()
        if arguments is None and self.roles["argument"]:  # As in `sh -c code name a b`.
            scope.variables["0"], *arguments = self.roles["argument"]
        if arguments is not None:
            scope.variables["@"] = BREAK.join(arguments)
        self.started.append(Start(scope, self.stdin, code=code))

    def run_code_file(self, name: str, arguments: list[str] | None = None) -> None:
        if name in STDIN:
            self.feed("code")
            return
        self.findings.read(name, self.scope)
        content = self.findings.content(name, self.scope)
        # A script that was copied or generated is as much the project's own as one that was there.
        if content and (content != ANYTHING or name.startswith("/dev/fd/")):
            self.run_code(content, self.roles["argument"] if arguments is None else arguments)
            self.started[-1].scope.variables["0"] = name

    def run_script(self, script: str) -> None:
        if script.lstrip().startswith(DOWNLOAD) or scripts.runs_download(script, self.stdin):
            self.does.add(Deed.RUN_DOWNLOAD)
        self.findings.budget.spend(text=script)
        for role, values in scripts.calls_in(script):
            self.findings.budget.spend()
            if role == "command":
                self.start(values)
            elif act := ROLES[role]:
                act(self, values[0])

    def run_script_file(self, name: str) -> None:
        if name in STDIN:
            self.feed("script")
        elif URL.fullmatch(name):
            self.install(name)
        else:
            self.findings.read(name, self.scope)
            self.run_script(self.findings.content(name, self.scope) or "")

    def install(self, name: str) -> None:
        if URL.fullmatch(name):
            self.fetch(name)
            self.does.add(Deed.RUN_DOWNLOAD)
        elif (self.findings.content(name, self.scope) or "").startswith(DOWNLOAD):
            self.does.add(Deed.RUN_DOWNLOAD)

    def query(self, text: str) -> None:
        self.findings.budget.spend(len(text) // 10)
        if scripts.drops_data(text):
            self.does.add(Deed.DROP_TABLE)

    def query_file(self, name: str) -> None:
        self.read(name)
        self.query(self.findings.content(name, self.scope) or "")

    # Files

    def read(self, name: str) -> None:
        if URL.fullmatch(name):
            self.fetch(name)
        elif name and name not in STDIN:
            self.findings.read(name, self.scope, self.is_recursive)
            self.inputs.append(self.findings.content(name, self.scope) or ANYTHING)

    def read_if_file(self, name: str) -> None:
        """For a word whose meaning we don't know."""
        path = absolute(name, self.scope)
        if URL.fullmatch(name):
            self.findings.host(name)
        elif attached := re.fullmatch(r"(?:--?[\w-]++=|@)([^@-].*)", name):
            self.read_if_file(attached[1])
        elif isinstance(name, Glob) and is_askable(path):
            for match in filter(self.is_file, self.findings.matches(path)):
                self.read(match)
        elif self.is_file(path) or normal(path) in self.findings.contents:
            self.read(name)
        elif self.is_folder(path) and not self.findings.is_in_checkout(path):
            self.findings.folder_itself(self.findings.reads, name, self.scope)

    def read_names(self, pattern: str) -> None:
        """As in `grep -r --include=.env`. `rg --files` opens none of them."""
        if not pattern.startswith("!") and "--files" not in self.call.flags:
            self.findings.read(pattern.rpartition("/")[2].rstrip("*"), self.scope)

    def upload(self, value: str) -> None:
        """As in `-d @file`, `-F name=@file;type=text/plain` and `name=<file`."""
        if match := re.match(r"(?:[\w.\[\]-]*(?::?=)?@|[\w.-]+=<)([^;]+)", value):
            self.read(match[1].removeprefix("file://"))

    def mount(self, value: str) -> None:
        """As in `-v ~/.ssh:/root/.ssh` and `--mount type=bind,source=.env,target=/x`."""
        named = re.search(r"\b(?:source|src)=([^,]+)", value)
        source = named[1] if named else value.partition(":")[0]
        if named or source.startswith(("/", ".", "~")):
            self.findings.read(source, self.scope, whole=True)

    def write(self, name: str, content: str | None = None) -> None:
        if name and name != "-":
            content = unknown_like(*self.inputs) if content is None else content
            self.findings.write(name, self.scope, self.is_recursive, content)
        if DISK.match(name):
            self.does.add(Deed.DELETE_OUTSIDE)

    def touch(self, name: str) -> None:
        """Changes a file's mode or times, and leaves what it holds."""
        self.write(name, self.findings.content(name, self.scope))

    def make_folder(self, name: str) -> None:
        if not self.is_folder(absolute(name, self.scope)):
            self.findings.folder_itself(self.findings.writes, name, self.scope)

    def edit(self, name: str) -> None:
        if name != ":memory:":  # A database with no file.
            self.read(name)
            self.write(name)

    def apply_patch(self, patch: str) -> None:
        for name in PATCHED_FILE.findall(patch):
            self.write(name.strip())

    def delete(self, name: str) -> None:
        if not name:
            return
        self.findings.write(name, self.scope, self.is_recursive)
        if self.scope.place == "container":
            return
        is_outside = self.findings.deletes_outside(name, self.scope)
        if is_outside is None:
            self.doubt_target()
        elif is_outside:
            self.does.add(Deed.DELETE_OUTSIDE)

    def copy_into(self, target: str) -> None:
        """As the last operand of `cp`, which may be a folder to put the others in."""
        if self.roles["source"] and self.is_remote(target):
            return
        sources = self.roles["read"] + self.roles["edit"] + self.roles["source"]
        is_folder = target.endswith("/") or self.is_folder(absolute(target, self.scope))
        if not (is_folder or len(sources) > 1 or "--target-directory" in self.call.flags):
            self.write(target, self.findings.content(sources[0], self.scope) if sources else None)
            return
        for source in sources:
            path = source.rpartition(":")[2] if self.roles["source"] else source
            for match in self.findings.matches(absolute(path, self.scope)):
                name = posixpath.basename(match.rstrip("/"))
                self.write(f"{target}/{name}", self.findings.content(match, self.scope))

    def copy_from(self, source: str) -> None:
        if not self.is_remote(source):
            self.read(source)

    # Addresses

    def fetch(self, address: str) -> None:
        if address.lower().startswith("file:"):
            self.read(re.sub(r"^(?i:file):(//[^/]*)?", "", unquote(address)).replace("\0", ""))
        elif address:
            self.findings.host(f"localhost{address}" if address.startswith(":") else address)
            self.fetches = True

    def is_remote(self, name: str) -> bool:
        """Notes the host of `host:path` or of a URL. A bucket or a container is not a host."""
        if not REMOTE_PATH.match(name):
            return False
        if URL.fullmatch(name) or not ("://" in name or self.call.subcommands[-1:] == ["cp"]):
            self.findings.host(name)
        return True

    def printed(self) -> str | None:
        kind = self.call.program.prints
        if self.started and not kind:
            return None
        if self.fetches or kind == "download":
            return DOWNLOAD
        if kind == "input":
            return "".join(self.inputs) or ANYTHING
        known = {"nothing": "", "name": f"{SOME_NAME}\n", "directory": f"{self.scope.directory}\n"}
        return known.get(kind, unknown_like(*self.inputs, *self.arguments))


def changes_programs(variable: tuple[str, str]) -> bool:
    """Whether a variable can make a familiar name run other code, as `PATH` and `GIT_PAGER` do."""
    name, value = variable
    return bool(table().steering.fullmatch(name)) and value not in {"", "cat", "true", ":"}


def is_askable(path: str) -> bool:
    return len(path) < MAX_PATH_LENGTH and is_known(path)


ROLES: dict[str, Callable[[Run, str], object] | None] = {
    "text": None,
    "attached": None,
    "pair": None,
    "argument": Run.read_if_file,
    "patch": Run.apply_patch,
    "any": Run.read_if_file,
    "read": Run.read,
    "names": Run.read_names,
    "upload": Run.upload,
    "mount": Run.mount,
    "write": Run.write,
    "touch": Run.touch,
    "new-folder": Run.make_folder,
    "edit": Run.edit,
    "delete": Run.delete,
    "source": Run.copy_from,
    "target": Run.copy_into,
    "url": Run.fetch,
    "host": lambda run, host: run.findings.host(host),
    "repository": Run.is_remote,
    "code": Run.run_code,
    "code-file": Run.run_code_file,
    "script": Run.run_script,
    "script-file": Run.run_script_file,
    "package": Run.install,
    "sql": Run.query,
    "sql-file": Run.query_file,
    # These are taken together, and not one at a time.
    "command": None,
    "joined-code": None,
    "directory": None,
}
