"""The checkout that a session starts in, and the project that it belongs to."""

import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from governor.protocol.machines import Policy, Project
from governor.protocol.repositories import repository_key, without_credentials
from governor.runner.checkout import checkout_around
from governor.runner.hooks.machine import RealMachine, git_says

REMEMBERED_SECONDS = 30


@dataclass(frozen=True)
class Place:
    checkout: Path
    remotes: tuple[str, ...]
    """With `origin` first. A fork belongs to the project of the repository that it came from."""

    @classmethod
    def around(cls, directory: str) -> Self:
        checkout = checkout_around(Path(directory).resolve())
        lines = git_says(str(checkout), "remote", "--verbose").splitlines()
        fetched = [line.removesuffix(" (fetch)") for line in lines if " (fetch)" in line]
        fetched.sort(key=lambda line: not line.startswith("origin\t"))
        urls = (line.partition("\t")[2].partition(" (fetch)")[0] for line in fetched)
        return cls(checkout, tuple(map(without_credentials, urls)))

    def own_project_in(self, policy: Policy) -> Project | None:
        for key in filter(None, map(repository_key, self.remotes)):
            for project in policy["projects"]:
                if repository_key(project["repository"]) == key:
                    return project
        return None

    def project_in(self, policy: Policy) -> Project:
        others = (each for each in policy["projects"] if each["name"] == policy["elsewhere"])
        return self.own_project_in(policy) or next(others)

    def described(self, project: Project) -> dict[str, str]:
        """For the start of its run. The server finds the same project by this remote."""
        key, folder = repository_key(project["repository"]), str(self.checkout)
        matching = [remote for remote in self.remotes if repository_key(remote) == key]
        return {
            "remote": next(iter([*matching, *self.remotes]), ""),
            "branch": branch_in(folder),
            "commit": git_says(folder, "rev-parse", "--quiet", "--verify", "HEAD"),
        }


def branch_in(checkout: str) -> str:
    return git_says(checkout, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")


def is_default_branch(checkout: str, branch: str) -> bool:
    return branch in RealMachine.around(Path(checkout)).default_branches(checkout, "origin")


def recently_seen(directory: str) -> Place:
    """For the bridges, which ask every few seconds."""
    return _remembered(directory, time.monotonic() // REMEMBERED_SECONDS)


@lru_cache(maxsize=256)
def _remembered(directory: str, period: float) -> Place:
    return Place.around(directory)
