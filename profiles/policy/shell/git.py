"""What git's table cannot say: the branch that a push reaches, and whether a word is a path."""

import re
import shlex
from fnmatch import fnmatchcase
from itertools import pairwise

from profiles.policy.footprint import Deed
from profiles.policy.shell.effects import Run, is_askable
from profiles.policy.shell.findings import absolute, is_within, normal
from profiles.policy.shell.limits import MACHINE_STEPS
from profiles.policy.shell.words import ANYTHING, MARKS, SOME_NAME, is_anything, is_known

# No branch is named like these. The endings are for a machine that cannot be asked.
PATH = re.compile(r"^[.:/~]|/$|[*?]|\.(?!x$)[a-z]{1,5}$|(^|/)(Makefile|Dockerfile|LICENSE)$")
RUNS_CODE = re.compile(r"core\.(pager|editor|sshcommand|fsmonitor)|sequence\.editor|diff\.external")
REDIRECTS_PUSH = re.compile(r"\.push|push\.|\.mirror")


def follow_git(run: Run) -> None:
    settings = apply_settings(run)
    match run.call.subcommands:
        case ["push"]:
            push(run, is_redirected=any(map(REDIRECTS_PUSH.search, settings)))
        case ["config"]:
            define_alias(run)
        case ["checkout" | "switch"]:
            switch(run)
        case ["show" | "cat-file" | "diff" | "log" | "blame" | "grep" | "archive"]:
            show(run)
        case ["branch"] if "--show-current" in run.call.flags:
            run.output = current_branch(run)
        case ["branch"] if "--move" in run.call.flags and len(run.call.operands) == 1:
            move_to(run, repository(run), run.call.operands[0])
        case ["worktree", "add"] if run.call.operands:
            folder, *branches = run.call.operands
            branch = (run.call.values_of("-b", "-B") or branches or [folder.rpartition("/")[2]])[0]
            move_to(run, normal(absolute(folder, run.scope)), branch)
        case ["rev-parse" | "symbolic-ref"]:
            run.output = looked_up(run)


def apply_settings(run: Run) -> dict[str, str]:
    """`git -c` can name a program to run, or define an alias."""
    settings = {}
    for setting in run.call.values_of("-c"):
        name, _, value = setting.partition("=")
        settings[name.lower()] = value
        if RUNS_CODE.fullmatch(name.lower()) and value not in {"", "false"}:
            run.run_code(value)
    if run.call.words and (alias := settings.get(f"alias.{run.call.words[0].lower()}")):
        rest = shlex.join(run.call.words[1:] + sorted(run.call.flags - {"-c", "-C"}))
        run.run_code(f"{alias_code(alias)} {rest}")
    return settings


def define_alias(run: Run) -> None:
    """We will not see what the alias stands for when it is used, so it is judged now."""
    for name, value in pairwise(run.call.operands):
        if name.lower().startswith("alias."):
            run.run_code(alias_code(value))


def alias_code(alias: str) -> str:
    return alias[1:] if alias.startswith("!") else f"git {alias}"


def repository(run: Run) -> str:
    directory, checkout = run.scope.directory, run.machine.checkout
    if directory in run.findings.branches:
        return directory
    return checkout if checkout and is_within(directory, checkout) else directory


def current_branch(run: Run) -> str:
    switched = run.findings.branches.get(repository(run), [""])[-1]
    if switched:
        return switched
    return (can_ask(run) and run.machine.current_branch(run.scope.directory)) or ANYTHING


def move_to(run: Run, folder: str, branch: str) -> None:
    visited = run.findings.branches.setdefault(folder, [""])
    if branch == "-":
        visited.append(visited[-2] if len(visited) > 1 else ANYTHING)
    else:
        visited.append(branch or ANYTHING)


def can_ask(run: Run) -> bool:
    """Whether the repository is the one that the machine would find."""
    run.findings.budget.spend(MACHINE_STEPS)
    is_moved = "--git-dir" in run.call.flags or "GIT_DIR" in run.scope.variables
    return is_askable(run.scope.directory) and not (is_moved or run.scope.place)


def looked_up(run: Run) -> str:
    flags = run.call.flags
    if "--show-toplevel" in flags:
        return repository(run)
    if "--abbrev-ref" in flags or run.call.subcommands == ["symbolic-ref"]:
        return current_branch(run) if run.call.operands == ["HEAD"] else ANYTHING
    return SOME_NAME if run.call.operands else ANYTHING


def push(run: Run, is_redirected: bool) -> None:
    """Rewrites its words as `push <remote> <branch>…`, and its refspecs' marks as flags."""
    call, refspecs = run.call, run.call.operands[1:]
    named = next(iter(call.operands or call.values_of("--repo")), "")
    if refspecs or call.flags & {"--all", "--mirror", "--tags"}:
        remote, branches = named or "origin", []
    else:
        remote, branch = usual_destination(run, named)
        branches = [ANYTHING if is_redirected or is_anything(remote) else branch]
    run.is_remote(remote)
    run.findings.budget.spend(MACHINE_STEPS)
    directory = run.scope.directory if is_askable(run.scope.directory) else run.machine.directory
    defaults = run.machine.default_branches(directory, remote if is_askable(remote) else "origin")
    branches += [each for refspec in refspecs for each in destinations(run, refspec, defaults)]
    if call.flags & {"--all", "--mirror"}:
        branches += sorted(defaults)
    call.operands, call.loose_words = [remote, *branches], 0
    if not call.flags & {"--dry-run", "--help", "-h"}:
        judge_push(run, branches, defaults)


def judge_push(run: Run, branches: list[str], defaults: frozenset[str]) -> None:
    if "--force" in run.call.flags:
        run.does.add(Deed.FORCE_PUSH)
    if run.call.flags & {"--delete", "--prune", "--mirror"}:
        run.does.add(Deed.DELETE_PUSH)
    if defaults.intersection(branches):
        run.does.add(Deed.PUSH_TO_DEFAULT_BRANCH)
    unknown = [MARKS.sub("*", branch[:200]) for branch in branches if not is_known(branch)]
    if any(fnmatchcase(default, pattern) for default in defaults for pattern in unknown):
        run.doubt_target()


def usual_destination(run: Run, remote: str) -> tuple[str, str]:
    """Where a push that names no branch goes."""
    if repository(run) in run.findings.branches or not can_ask(run):
        return remote or "origin", current_branch(run)
    usual = run.machine.push_destination(run.scope.directory)
    if usual is None:
        return remote or "origin", ANYTHING
    return usual if remote in {"", usual[0]} else (remote, current_branch(run))


def destinations(run: Run, refspec: str, defaults: frozenset[str]) -> list[str]:
    if refspec.startswith("+"):
        run.call.flags.add("--force")
    source, colon, destination = refspec.removeprefix("+").rpartition(":")
    if colon and not destination:  # `:` pushes every branch that both sides have.
        destination = source or "*"
    elif colon and not source:
        run.call.flags.add("--delete")
    if destination in {"HEAD", "@"}:
        return [current_branch(run)]
    branch = destination.removeprefix("refs/").removeprefix("heads/")
    if "*" in branch:
        return [branch, *sorted(each for each in defaults if fnmatchcase(each, branch[:200]))]
    return [branch]


def switch(run: Run) -> None:
    call = run.call
    created = call.values_of("-b", "-B", "--create", "--force-create", "--orphan")
    paths = [] if created or call.subcommands == ["switch"] else checked_out_paths(run)
    for path in paths:
        run.write(path)
    # Taking one side of a conflict is how a merge is finished.
    if paths and not call.flags & {"--ours", "--theirs", "--patch", "--help"}:
        run.does.add(Deed.DISCARD_WORK)
    if not paths and (branches := created or call.operands):
        branch = (
            branches[0].partition("/")[2]
            if "--track" in call.flags and not created
            else branches[0]
        )
        move_to(run, repository(run), branch)


def checked_out_paths(run: Run) -> list[str]:
    operands, dashes = run.call.operands, run.call.before_dashes
    if dashes is not None:
        return operands[dashes:]
    if operands and (PATH.search(operands[0]) or run.exists(operands[0])):
        return operands
    return operands[1:]


def show(run: Run) -> None:
    """These print files, from the checkout or from its history."""
    call = run.call
    command = call.subcommands[0]
    if "--name-only" in call.flags:
        run.output = f"{SOME_NAME}\n"
    if call.flags & {"--stat", "--name-only", "--name-status", "--quiet"}:
        return
    if command == "log" and "--patch" not in call.flags:
        return
    has_pattern = command == "grep" and "-e" not in call.flags
    for at, operand in enumerate(call.operands):
        is_path = call.before_dashes is not None and at >= call.before_dashes
        if (has_pattern and at == 0) or operand.startswith((":!", ":^", ":(")):
            continue
        if ":" in operand and not is_path:
            path = operand.rpartition(":")[2]
            run.read(path if path.startswith(("./", "../")) else f"{repository(run)}/{path}")
        elif is_path or PATH.search(operand) or run.exists(operand):
            run.read(operand)
