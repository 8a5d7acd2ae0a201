"""Which files a program needs, so that it can run from a home that is otherwise hidden."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PROGRAM_FOLDERS = {"bin", "shims"}
# What installs and version managers keep beside their programs. The rest, such as ~/.local/share
# or ~/.cargo/credentials.toml, can hold logins.
BESIDE_PROGRAMS = [
    "global", "include", "installs", "lib", "lib64", "libexec", "plugins", "pyvenv.cfg", "store",
    "tools", "version", "versions",
]  # fmt: skip


def installs_of(program: Path, search_path: str, homes: set[Path]) -> set[Path]:
    """The program's files, and those of every program on the search path."""
    needed: set[Path] = set()
    searched: set[Path] = set()

    def add_program(file: Path) -> None:
        if os.access(file, os.X_OK) and file.is_file():
            needed.update(way_to(file))
            real = file.resolve()
            # An npm package needs the packages that were installed with it.
            needed.update(folder for folder in real.parents if folder.name == "node_modules")
            needed.update(way_to(real.parent / "node_modules"))  # For a script that starts one.
            if real.parent.name in PROGRAM_FOLDERS:
                add_folder(real.parent)

    def add_folder(folder: Path) -> None:
        needed.update(way_to(folder))
        if (real := folder.resolve()) in searched:
            return
        searched.add(real)
        if real.name in PROGRAM_FOLDERS and real.parent not in homes:
            needed.update(step for name in BESIDE_PROGRAMS for step in way_to(real.parent / name))
        with suppress(OSError), os.scandir(real) as entries:
            for link in filter(os.DirEntry.is_symlink, entries):
                add_program(Path(link))

    for folder in filter(Path.is_absolute, map(Path, search_path.split(os.pathsep))):
        add_folder(folder)
    for file in filter(Path.is_absolute, [program, _interpreter_of(program)]):
        add_program(file)
    return needed


def way_to(path: Path) -> set[Path]:
    """The links that lead to it, and where it really is. Nothing if it is not there."""
    return {*links_to(path), path.resolve()} if os.access(path, os.F_OK) else set()


def links_to(path: Path) -> Iterator[Path]:
    for step in filter(Path.is_symlink, [path, *path.parents]):
        yield (link := step.parent.resolve() / step.name)
        yield from links_to(link.parent / link.readlink())


def _interpreter_of(program: Path) -> Path:
    with suppress(OSError, IndexError), program.open("rb") as file:
        if program.is_absolute() and file.read(2) == b"#!":
            return Path(os.fsdecode(file.readline(4096).split()[0]))
    return program
