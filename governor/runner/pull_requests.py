"""The pull request for a run's branch."""

import re
import subprocess
import textwrap
from typing import Any

from governor.runner.process import without_our_settings
from governor.runner.worktrees import Worktree

DEFAULT_TEMPLATE = "{{summary}}\n\nRun {{run_url}}"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
TIMEOUT_SECONDS = 120


class NotOpened(Exception):
    pass


def title_of(launch: dict[str, Any]) -> str:
    first_line = launch["prompt"].strip().partition("\n")[0]
    return textwrap.shorten(first_line, 72, placeholder="…").lstrip("…") or f"Run {launch['id']}"


def body_of(launch: dict[str, Any], server: str, answer: str) -> str:
    """Filled in one pass, so that a placeholder in the agent's own words stays text."""
    values = {
        "summary": answer,
        "prompt": launch["prompt"],
        "profile": launch["plan"]["profile"] or "no profile",
        "branch": launch["checkout"]["branch"],
        "run_url": server + launch["page"],
    }
    template = launch["plan"]["pr_template"] or DEFAULT_TEMPLATE
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def open_pull_request(worktree: Worktree, title: str, body: str) -> str:
    """Returns its address. A follow-up finds the one that its branch already has."""
    head = f"--head={worktree.branch}"
    base = [f"--base={worktree.base_branch}"] if worktree.base_branch else []
    said = _gh(worktree, "list", head, "--json=url", "--jq=.[].url") or _gh(
        worktree, "create", head, *base, f"--title={title}", "--body-file=-", stdin=body
    )
    if found := re.search(r"https?://\S+", said):
        return found[0]
    raise NotOpened("gh gave no address for it.")


def _gh(worktree: Worktree, *arguments: str, stdin: str = "") -> str:
    try:
        return subprocess.run(
            ["gh", "pr", *arguments, f"--repo={worktree.repository}"],
            cwd=worktree.mirror,
            env=without_our_settings(),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=True,
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,
        ).stdout.strip()
    except FileNotFoundError:
        raise NotOpened("gh is not installed.") from None
    except subprocess.CalledProcessError as error:
        raise NotOpened(error.stderr.strip()) from None
    except subprocess.TimeoutExpired:
        raise NotOpened("gh did not answer.") from None
