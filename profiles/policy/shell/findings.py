"""Collects what a line would do, and works out where its paths and addresses lead."""

import posixpath
import re
from contextlib import suppress
from functools import cached_property
from urllib.parse import urlsplit

from profiles.policy.footprint import Command, Footprint
from profiles.policy.machine import Machine
from profiles.policy.shell import limits
from profiles.policy.shell.limits import Budget, OverLimitError
from profiles.policy.shell.words import (
    ANYTHING,
    DOWNLOAD,
    GLOB,
    MARKS,
    Scope,
    is_anything,
    is_known,
)

STREAM = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
DRIVE = re.compile(r"[A-Za-z]:/")
HOST = re.compile(r"[\w.-]{1,253}|[\da-f:.]{2,45}")
MAX_MATCHES = 500
"""A glob that matches more is listed as it was written."""


class Findings:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.budget = Budget()
        # Each of these is a set that keeps its order.
        self.commands: dict[Command, None] = {}
        self.reads: dict[str, None] = {}
        self.writes: dict[str, None] = {}
        self.hosts: dict[str, None] = {}
        self.doubts: dict[str, None] = {}
        self.expanded: dict[str, list[str] | None] = {}
        self.start_over()

    def start_over(self) -> None:
        """Forgets what the line has changed on the machine, and keeps what was found."""
        self.contents: dict[str, str] = {}
        """What the line has put in files so far."""
        self.links: dict[str, str] = {}
        """The links that it has made."""
        self.unpacked: set[str] = set()
        """The folders that it has unpacked a download into."""
        self.branches: dict[str, list[str]] = {}
        """The branches that it has had each checkout on. "" is the one that it started on."""

    def footprint(self) -> Footprint:
        return Footprint(
            tuple(self.commands),
            tuple(self.reads),
            tuple(self.writes),
            tuple(self.hosts),
            tuple(self.doubts)[-limits.MAX_DOUBTS :],
            self.machine.home,
            self.machine.checkout,
        )

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def command(self, command: Command) -> None:
        add(self.commands, command, limits.MAX_COMMANDS)

    def host(self, address: str) -> None:
        add(self.hosts, host_of(address), limits.MAX_HOSTS)

    def read(self, name: str, scope: Scope, whole: bool = False) -> None:
        if MARKS.fullmatch(name):
            return
        for path in self.paths(name, scope, whole):
            add(self.reads, path, limits.MAX_PATHS)

    def write(self, name: str, scope: Scope, whole: bool = False, content: str = ANYTHING) -> None:
        for path in self.paths(name, scope, whole):
            add(self.writes, path, limits.MAX_PATHS)
        if not STREAM.fullmatch(path := normal(absolute(name, scope))):
            self.contents[path] = content

    def folder_itself(self, found: dict[str, None], name: str, scope: Scope) -> None:
        """Lists a folder without its slash, so that it does not stand for all that is in it."""
        for path in self.paths(name, scope, whole=False):
            add(found, path.rstrip("/") or "/.", limits.MAX_PATHS)

    def content(self, name: str, scope: Scope) -> str | None:
        """What this line wrote to the file, if it did."""
        path = normal(absolute(name, scope))
        if path in self.contents:
            return self.contents[path]
        self.budget.spend(len(self.unpacked) // 10)
        is_unpacked = any(is_within(path, folder) for folder in self.unpacked)
        return DOWNLOAD if is_unpacked and not self.machine.is_file(path) else None

    def paths(self, name: str, scope: Scope, whole: bool) -> list[str]:
        """Every spelling that a rule should see. A part that cannot be known becomes `*`."""
        path = absolute(name, scope)
        self.budget.spend(text=path)
        if STREAM.fullmatch(path):
            return []
        if len(path) >= limits.MAX_PATH_LENGTH:  # No system opens it, unless after a `cd`.
            if len(name) < limits.MAX_PATH_LENGTH:
                raise OverLimitError(limits.TOO_LONG)
            return []
        if not is_known(path):
            return [MARKS.sub("*", normal(path))]
        found = []
        for match in self.matches(path):
            self.budget.spend()
            for each in dict.fromkeys([normal(match), self.real(match)]):
                folder = f"{each.rstrip('/')}/"
                if self.machine.is_folder(each) or match.endswith(("/", "/.")):
                    found.append(folder)
                else:
                    may_be_folder = whole and not self.machine.is_file(each)
                    found += [each, folder] if may_be_folder else [each]
        return found

    def matches(self, path: str) -> list[str]:
        if not GLOB.search(path) or not is_known(path) or self.machine.is_file(path):
            return [path]
        if path not in self.expanded:
            self.budget.spend(limits.MACHINE_STEPS)
            self.expanded[path] = self.machine.expand(path)
        matches = self.expanded[path]
        if matches is None or len(matches) > MAX_MATCHES:
            # `.env*` matches `.env`, and `.ssh/*` is as good as the folder.
            return [path, path.rstrip("*")]
        return matches or [path]

    def real(self, path: str) -> str:
        self.budget.spend(len(self.links) // 10)
        for link, target in reversed(self.links.items()):
            if is_within(normal(path), link):
                path = target + normal(path).removeprefix(link)
        known = is_known(path) and len(path) < limits.MAX_PATH_LENGTH
        return normal(self.machine.real_path(path) if known else path)

    def deletes_outside(self, name: str, scope: Scope) -> bool | None:
        """Whether deleting this loses more than part of the checkout or of the temporary folder.

        None if that cannot be told.
        """
        path = absolute(name, scope)
        if is_anything(path):
            # Whatever follows `build/` or `log-` is taken to stay there. Nothing at all may follow.
            known = re.split(f"[{ANYTHING}{DOWNLOAD}]", path)[0]
            is_scratch = normal(known) in self.machine.temporary and known.endswith("/")
            if ".." in path[len(known) :] or not (is_scratch or self.is_expendable(known)):
                return None
            return False
        return not all(map(self.is_expendable, self.matches(path))) or (
            path.endswith("*") and not self.is_expendable(path)
        )

    @cached_property
    def roots(self) -> list[str]:
        machine = self.machine
        roots = (machine.checkout, machine.home, *machine.temporary)
        return [machine.real_path(root) if root else "" for root in roots]

    def is_in_checkout(self, path: str) -> bool:
        return is_within(self.real(path), self.roots[0])

    def is_expendable(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        # Deleting a link leaves its target alone, unless a slash follows it.
        is_plain = name not in {"", ".", ".."}
        path = posixpath.join(self.real(f"{folder}/"), name) if is_plain else self.real(path)
        checkout, home, *temporary = self.roots
        if any(each and is_within(each, path) for each in (checkout, home)):
            return False
        roots = [root for root in (*temporary, checkout, home) if root and is_within(path, root)]
        root = max(roots, key=len, default="")
        inside = path.removeprefix(root).strip("/")
        if root and root == checkout:
            top, _, below = inside.partition("/")
            if top == ".git":
                return below.endswith(".lock") or below.startswith("hooks/")
            return not (inside in {".*", ".git*", ".[!.]*", ".??*"} or set(inside) <= set("*/"))
        return root in temporary and bool(inside)


def add(found: dict, item: object, limit: int) -> None:
    if len(found) >= limit and item not in found:
        raise OverLimitError(limits.TOO_LONG)
    found[item] = None


def absolute(name: str, scope: Scope) -> str:
    """It keeps `..`, since only the machine knows where that leads after a link."""
    if name.startswith("~"):
        user, slash, rest = name[1:].partition("/")
        homes = {"": "HOME", "+": "PWD", "-": "OLDPWD"}
        if user in homes:
            name = scope.value(homes[user]) + slash + rest
        else:
            name = f"{posixpath.dirname(scope.machine.home)}/{user}{slash}{rest}"
    if is_anything(name[:1]):
        return f"/{name}"
    is_absolute = name.startswith("/") or (DRIVE.match(name) and DRIVE.match(scope.machine.home))
    return name if is_absolute else f"{scope.directory.rstrip('/')}/{name}"


def normal(path: str) -> str:
    # `..` must not cancel a part that may be any number of folders.
    unknown = max(path.rfind(ANYTHING), path.rfind(DOWNLOAD))
    if unknown >= 0:
        path = path[:unknown] + re.sub(r"/\.\.(?=/|$)", "", path[unknown:])
    path = posixpath.normpath(path)
    return path[1:] if path.startswith("//") else path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


def host_of(address: str) -> str:
    """Of a URL, or of `user@host:path`. "" if it cannot be known, or if programs would differ."""
    rest = address.partition("://")[2] if re.match(r"[\w+.-]+://", address) else address
    authority = re.split(r"[/?#]", rest)[0]
    if "\\" in authority or authority.count("@") > 1:
        return ""
    if is_anything(authority.rpartition("@")[0]):  # With a slash in it, `$NAME@` is the host.
        return ""
    with suppress(ValueError):
        host = urlsplit(f"//{authority.rpartition('@')[2]}").hostname or ""
        if HOST.fullmatch(host):
            return host.rstrip(".")
    return ""
