"""A zip, seen as a checkout. Only the files that are asked for are unpacked."""

import json
import posixpath
import stat
import zipfile
import zlib
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import IO

from agentsettings.common.checkouts import DEEPEST, UNRELATED, Choice, File, choose
from agentsettings.common.skill_files import MB

MOST_ENTRIES, MOST_UNPACKED, LONGEST_NAME = 200_000, 512 * MB, 255
UNSENT = ".agentsettings-unsent.json"
"""In a zip that the Import page makes, the size of each file that it left out, by path."""
# With other methods, Python cannot limit how much it unpacks at once.
BOUNDED_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
A_LINK = "It is a link, and the zip holds only where it leads."
DAMAGED = "The zip is damaged or encrypted."
NOT_DEFLATE = "The zip is not compressed with Deflate. Zip it again."


class BadZip(Exception):
    """Worded for people."""


class Zip:
    def __init__(self, source: Path | IO[bytes], name: str) -> None:
        try:
            self._archive = zipfile.ZipFile(source)
        except DAMAGE:
            raise BadZip(DAMAGED) from None
        if len(self._archive.filelist) > MOST_ENTRIES:
            raise BadZip(f"The zip holds more than {MOST_ENTRIES:,} files.")
        members = {
            _plain(member.filename): member
            for member in self._archive.filelist
            if not member.filename.endswith(("/", "\\")) and "__MACOSX/" not in member.filename
        }
        self._room = MOST_UNPACKED
        self._unsent = self._sizes_in(members.pop(UNSENT)) if UNSENT in members else {}
        members = {path: zipfile.ZipInfo() for path in self._unsent} | members
        members.pop("", None)
        first = next(iter(members), "").partition("/")[0]
        is_one_folder = first[:1] != "." and all(path.startswith(f"{first}/") for path in members)
        self.inner = first if is_one_folder else ""
        """The folder that holds everything, if there is one. The checkout is named after it."""
        self.top = self.inner or name
        self._links: list[str] = []
        self._files: defaultdict[str, list[File]] = defaultdict(list)
        self._folders: defaultdict[str, set[str]] = defaultdict(set)
        for path, member in sorted(members.items()):
            if path.count("/") > 2 * DEEPEST or max(map(len, path.split("/"))) > LONGEST_NAME:
                raise BadZip("A path in the zip is too long.")
            self._add(path if self.inner else f"{name}/{path}", member)

    def choice(self) -> Choice:
        choice = choose(self.top, self._listing)
        for path in self._unsent.keys() & choice.files.keys():
            choice.pass_over_later(path, UNRELATED)
        for path in self._links:
            choice.pass_over_later(path, A_LINK)
        return choice

    def _listing(self, folder: str) -> tuple[list[File], list[str]]:
        return self._files[folder], sorted(self._folders[folder])

    def within(self, path: str) -> str:
        """What follows the zip's own path in a report."""
        return f"/{path}" if self.inner else path.removeprefix(self.top)

    def close(self) -> None:
        self._archive.close()

    def _add(self, path: str, member: zipfile.ZipInfo) -> None:
        mode, folder = member.external_attr >> 16, posixpath.dirname(path)
        if is_link(member):
            self._links.append(path)
        elif path in self._unsent:
            self._files[folder].append(File(path, self._unsent[path], bytes))
        else:
            executable = bool(mode & stat.S_IXUSR) if mode else None
            read = partial(self._read, member)
            self._files[folder].append(File(path, member.file_size, read, executable))
        while folder != self.top and folder not in self._folders[posixpath.dirname(folder)]:
            self._folders[posixpath.dirname(folder)].add(folder)
            folder = posixpath.dirname(folder)

    def _sizes_in(self, member: zipfile.ZipInfo) -> dict[str, int]:
        try:
            sizes = json.loads(self._read(member)) if member.file_size < 32 * MB else None
            if isinstance(sizes, dict) and len(sizes) <= MOST_ENTRIES:
                return {_plain(path): int(size) for path, size in sizes.items()}
        except (ValueError, TypeError, OverflowError, RecursionError):
            raise BadZip(DAMAGED) from None
        raise BadZip(f"The folder holds more than {MOST_ENTRIES:,} files.")

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        if not member.file_size:
            return b""
        if member.compress_type not in BOUNDED_METHODS:
            raise BadZip(NOT_DEFLATE)
        self._room -= member.file_size
        if self._room < 0:
            raise BadZip("Unpacked, the zip is too large to search. Import it in parts.")
        try:
            return read_as_declared(self._archive, member)
        except DAMAGE:
            raise BadZip(DAMAGED) from None


def is_link(member: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16)


def read_as_declared(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Reading only the declared size defeats an archive that understates it."""
    return archive.open(member).read(member.file_size)


def checkout_name(top: str) -> str:
    """`shop`, for `shop.zip` and for the `shop-main` in a zip from GitHub."""
    return top.removesuffix(".zip").removesuffix("-main").removesuffix("-master") or top


def _plain(path: str) -> str:
    return posixpath.normpath("/" + path.replace("\\", "/")).lstrip("/")
