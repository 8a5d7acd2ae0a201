"""Follows one program: by the table, and then by a handler if the table names one."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from profiles.policy.shell.effects import Run
from profiles.policy.shell.findings import absolute, normal
from profiles.policy.shell.git import follow_git
from profiles.policy.shell.tokens import unescape
from profiles.policy.shell.words import (
    ANYTHING,
    BREAK,
    DOWNLOAD,
    SOME_NAME,
    is_anything,
    unknown_like,
)

FORMAT = re.compile(r"%[-\d.]{0,10}[a-zA-Z]")
SED_SUFFIX = re.compile(r"(?:\.\w+)?")
FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
FD_ACTIONS = {"-x", "-X", "--exec", "--exec-batch"}
FIND_NAMES = {"-name", "-iname", "-path", "-ipath", "-wholename"}
FIND_FILTERS = FIND_NAMES | {"-regex", "-iregex", "-empty", "-mtime", "-mmin", "-size", "-newer"}


def follow(run: Run) -> None:
    if handler := HANDLERS[run.call.program.handler]:
        handler(run)
    run.apply_roles()
    if run.output is None:
        run.output = run.printed()
    run.findings.command(run.call.as_command(frozenset(run.does)))


# The shell's own commands


def change_directory(run: Run) -> None:
    scope, operands = run.scope, run.call.operands
    earlier = scope.earlier_directories
    if run.call.name == "popd" or operands == ["-"]:
        target, earlier = (earlier[-1] if earlier else ANYTHING), earlier[:-1]
    else:
        target = operands[0] if operands else "~"
    if run.call.name != "popd":
        earlier = (*earlier[-20:], scope.directory)
    path = absolute(target, scope)
    run.findings.budget.spend(text=path)
    scope.directory = run.findings.real(path) if "-P" in run.call.flags else normal(path)
    scope.earlier_directories = earlier


def declare(run: Run) -> None:
    for operand in run.call.operands:
        run.scope.assign(operand)
        if "-n" in run.call.flags:  # It stands for another variable.
            run.scope.variables[operand.partition("=")[0]] = ANYTHING


def unset(run: Run) -> None:
    run.scope.variables |= dict.fromkeys(run.call.operands, "")


def set_arguments(run: Run) -> None:
    variables = run.scope.variables
    if run.call.name == "shift":
        rest = variables.get("@", ANYTHING).partition(BREAK)[2]
        variables["@"] = rest if rest and run.call.operands in ([], ["1"]) else ANYTHING
    elif run.call.operands:
        variables["@"] = BREAK.join(run.call.operands)


def read_line(run: Run) -> None:
    names = run.call.operands + run.call.values_of("-a") or ["REPLY"]
    lines = set((run.stdin or ANYTHING).strip().splitlines())
    is_plain = len(lines) == len(names) == 1
    run.scope.variables |= dict.fromkeys(
        names, lines.pop() if is_plain else unknown_like(run.stdin)
    )


def echo(run: Run) -> None:
    flags = list(takewhile(re.compile(r"-[neE]+").fullmatch, run.call.operands))
    text = " ".join(run.call.operands[len(flags) :])
    run.output = f"{unescape(text) if 'e' in ''.join(flags) else text}\n"


def printf(run: Run) -> None:
    template, *values = run.call.operands or [""]
    template, rest = unescape(template), iter(values)
    rounds = -(-len(values) // slots) if (slots := len(FORMAT.findall(template))) else 1
    run.findings.budget.spend(rounds * (1 + len(template) // 100))
    run.output = FORMAT.sub(lambda _: next(rest, ""), template * max(rounds, 1))
    run.scope.variables |= dict.fromkeys(run.call.values_of("-v"), run.output)


# Programs that print a path


def make_temporary(run: Run) -> None:
    call = run.call
    template = call.operands[0] if call.operands else ""
    is_temporary = not template or call.flags & {"-t", "--tmpdir"}
    usual = run.scope.value("TMPDIR") if is_temporary else "."
    usual = run.machine.temporary[0] if usual == ANYTHING else usual
    folder = (call.values_of("-p", "--tmpdir") or [usual])[0]
    # The number keeps what is written to two of them apart.
    run.output = posixpath.join(folder, f"{template or 'tmp.'}{run.findings.budget.steps}")


def print_path(run: Run) -> None:
    if len(run.call.operands) != 1 or is_anything(path := run.call.operands[0]):
        return
    match run.call.name:
        case "dirname":
            run.output = posixpath.dirname(path.rstrip("/")) or ("/" if path[:1] == "/" else ".")
        case "basename":
            run.output = posixpath.basename(path.rstrip("/"))
        case "realpath" | "readlink":
            run.output = run.findings.real(absolute(path, run.scope))
        case _ if not run.roles["command"]:
            run.output = path if "/" in path else f"/usr/bin/{path}"


def list_files(run: Run) -> None:
    """`ls`, `grep -l` and their like print names from the folders that they are given."""
    if run.call.name == "ls":
        places = run.call.operands
    elif "--files-with-matches" in run.call.flags:
        places = run.roles["read"]
    else:
        return
    paths = [place if "*" in place else f"{place}/{SOME_NAME}" for place in places or ["."]]
    run.output = "".join(f"{path}\n" for path in paths)


# Programs that start others


def find(run: Run) -> None:
    arguments = [each for each in run.arguments[1:] if each not in {"-H", "-L", "-P", "-E"}]
    roots = list(takewhile(lambda each: not each.startswith(("-", "(", "!")), arguments))
    terms, actions = [], []
    rest = iter(arguments[len(roots) :])
    for term in rest:
        terms.append(term)
        if term in FIND_ACTIONS:
            actions.append(list(takewhile(lambda each: each not in {";", "+"}, rest)))
    names = found_names(terms)
    run.findings.budget.spend((len(roots) + 1) * len(names) * (len(actions) + 1))
    paths = [f"{root}/{name}" for root in roots or ["."] for name in names]
    run.call.operands = roots
    run.call.flags = {f"-{term}" for term in terms if re.fullmatch(r"-[a-z]\w+", term)}
    run.roles.clear()
    if "-delete" in terms:
        run.roles["delete"] = paths
    for action in actions:
        for path in paths:
            run.start(filled(run, action, "{}", path))
    if not actions:
        run.output = "".join(f"{path}\n" for path in paths)


def found_names(terms: list[str]) -> list[str]:
    """What `find` selects under each folder. With no filter that is everything."""
    names, is_filtered = [], False
    for at, term in enumerate(terms):
        is_pruned = "-prune -o" in " ".join(terms[at : at + 20])
        is_excluded = is_pruned or terms[at - 1 : at] in (["!"], ["-not"])
        if is_excluded or terms[at + 1 : at + 2] == ["*"]:
            continue
        is_filtered |= term in FIND_FILTERS
        if term in FIND_NAMES and at + 1 < len(terms):
            name = terms[at + 1].rpartition("/")[2].rstrip("*")
            names.append(name if name == ".git" else f"{SOME_NAME}/{name or SOME_NAME}")
    return names or [SOME_NAME if is_filtered else "*"]


def fd(run: Run) -> None:
    own = list(takewhile(lambda each: each not in FD_ACTIONS, run.arguments))
    action = run.arguments[len(own) + 1 :]
    run.read_again(own)
    paths = [f"{folder}/{SOME_NAME}" for folder in run.call.operands[1:] or ["."]]
    if not action:
        run.output = "".join(f"{path}\n" for path in paths)
        return
    for path in paths:
        run.start(filled(run, action if "{" in "".join(action) else [*action, "{}"], "{}", path))


def filled(run: Run, command: list[str], placeholder: str, item: str) -> list[str]:
    for word in command:
        run.findings.budget.spend(1 + word.count(placeholder) * len(item) // 100)
    return [word.replace(placeholder, item) for word in command]


def xargs(run: Run) -> None:
    call, command = run.call, run.roles.pop("command", None) or ["echo"]
    stdin = ANYTHING if run.stdin is None or "--arg-file" in call.flags else run.stdin
    if ":::" in command:
        at = command.index(":::")
        command, stdin = command[:at] or ["{}"], "\n".join(command[at + 1 :])
    has_usual = "--replace" in call.flags or (call.name == "parallel" and "{}" in "".join(command))
    placeholders = call.values_of("-I") or ["{}"] * has_usual
    run.stdin = None
    if placeholders and placeholders[0]:
        items = stdin.strip().splitlines() or [ANYTHING]
        commands = [filled(run, command, placeholders[0], item) for item in items]
    else:
        commands = [command + [item.strip("'\"") for item in stdin.split()]]
    for each in commands:
        if call.name == "parallel":
            run.run_code(" ".join(each))
        else:
            run.start(each)


def python(run: Run) -> None:
    """`python -mjson.tool` is `python -m json.tool`."""
    options = takewhile(lambda each: each.startswith("-"), run.arguments[1:])
    for at, option in enumerate(options, 1):
        if option.startswith(("-m", "-c")) and option[2:]:
            run.read_again([*run.arguments[:at], option[:2], option[2:], *run.arguments[at + 1 :]])
            return


# Programs that move files


def httpie(run: Run) -> None:
    operands = run.call.operands
    if len(operands) > 1 and operands[0].isalpha() and operands[0].isupper():
        run.roles["url"], run.roles["upload"] = operands[1:2], operands[2:]


def sed(run: Run) -> None:
    """On macOS, `-i ''` and `-i .bak` have a suffix before the script."""
    following = run.arguments[run.arguments.index("-i") + 1 :] if "-i" in run.arguments else []
    suffix = run.call.operands[:1]
    # After `-e`, what follows `-i` is a file to GNU sed, and it may be `.env`.
    has_script = bool({"--expression", "--file"} & run.call.flags)
    is_suffix = suffix == following[:1] and not has_script and SED_SUFFIX.fullmatch("".join(suffix))
    if "--in-place" in run.call.flags and suffix and (suffix == [""] or is_suffix):
        del run.call.operands[0]
        run.roles = run.call.by_role()


def move(run: Run) -> None:
    run.is_recursive = True
    if run.roles["target"] == ["/dev/null"]:
        run.roles["delete"] = run.roles["edit"]


def download(run: Run) -> None:
    call = run.call
    names = call.values_of("--output", "--output-document")
    is_named_by_url = "--remote-name" in call.flags or (call.name != "curl" and not names)
    if is_named_by_url and "--spider" not in call.flags:
        names += [re.split(r"[?#]", url)[0].rpartition("/")[2] for url in run.roles["url"]]
    folder = (call.values_of("--output-dir", "--directory-prefix") or [""])[0]
    for name in names:
        run.write(posixpath.join(folder, name) if name not in {"", "-"} else "", DOWNLOAD)
    if call.flags & {"--config", "--input-file", "--resolve", "--connect-to"}:
        run.findings.host(ANYTHING)


def tee(run: Run) -> None:
    for name in run.call.operands:
        earlier = run.findings.content(name, run.scope) if "--append" in run.call.flags else ""
        content = (earlier or "") + (run.stdin or "")
        run.findings.budget.spend(text=content)
        run.write(name, content)


def link(run: Run) -> None:
    if len(run.call.operands) != 2 or len(run.roles["target"]) != 1:
        return
    target, name = run.call.operands
    run.copy_into(run.roles.pop("target")[0])  # Before the name leads anywhere else.
    path = normal(absolute(name, run.scope))
    if name.endswith("/") or run.is_folder(path):
        path = posixpath.join(path, posixpath.basename(target))
    start = posixpath.dirname(path) if "--symbolic" in run.call.flags else run.scope.directory
    run.findings.links[path] = normal(absolute(target, replace(run.scope, directory=start)))


def copy_blocks(run: Run) -> None:
    for operand in run.call.operands:
        key, _, name = operand.partition("=")
        if key in {"if", "of"}:
            run.roles["read" if key == "if" else "write"].append(name)


def synchronise(run: Run) -> None:
    if "--delete" in run.call.flags and "--dry-run" not in run.call.flags:
        for target in run.roles["target"]:
            if not run.is_remote(target):
                run.delete(f"{target}/{SOME_NAME}")


def archive(run: Run) -> None:
    call, first = run.call, "".join(run.arguments[1:2])
    if call.name == "tar" and first.isalpha():  # `tar czf` needs no dash.
        run.read_again([call.name, f"-{first}", *run.arguments[2:]])
        call = run.call
    files = call.values_of("--file") if call.name == "tar" else call.operands[:1]
    folder = (call.values_of("--directory", "-d") or [""])[-1]
    if call.flags & {"--create", "--append", "--update"}:
        run.is_recursive = True
        run.roles["read"] += [posixpath.join(folder, name) for name in call.operands]
        for name in files:
            if name != "-":
                run.findings.write(name, run.scope)
        return
    for name in files:
        run.read(name)
    if not call.flags & {"--list", "-l"}:
        if folder and run.findings.is_in_checkout(absolute(folder, run.scope)):
            run.findings.write(f"{folder}/", run.scope)
        elif folder:  # Unpacking a tool into ~/.local does not reach all that is kept there.
            run.findings.folder_itself(run.findings.writes, folder, run.scope)
        if unknown_like(*run.inputs) == DOWNLOAD:
            run.findings.unpacked.add(normal(absolute(folder, run.scope)))


HANDLERS: dict[str, Callable[[Run], None] | None] = {
    "": None,
    "archive": archive,
    "cd": change_directory,
    "dd": copy_blocks,
    "declare": declare,
    "download": download,
    "echo": echo,
    "fd": fd,
    "find": find,
    "git": follow_git,
    "httpie": httpie,
    "link": link,
    "list": list_files,
    "mktemp": make_temporary,
    "move": move,
    "path": print_path,
    "printf": printf,
    "python": python,
    "read": read_line,
    "rsync": synchronise,
    "sed": sed,
    "set": set_arguments,
    "tee": tee,
    "unset": unset,
    "xargs": xargs,
}
