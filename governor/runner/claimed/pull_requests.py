"""The pull request for a run's branch."""

import re
import subprocess
import textwrap
from bisect import bisect
from typing import Any

from agentsettings.common.masks import mask
from governor.protocol.plan import Plan
from governor.runner.claimed.worktrees import Worktree
from governor.runner.process import without_our_settings
from profiles.visual_checks import visual_checks_in

DEFAULT_TEMPLATE = "{{summary}}\n\nRun {{run_url}}"
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
TIMEOUT_SECONDS = 120
LONGEST_BODY = 65_536  # GitHub refuses more.
CUT = "…\n\n(Cut short. The run's page has the rest.)"


class NotOpened(Exception):
    pass


def title_of(launch: dict[str, Any]) -> str:
    first_line = mask(launch["prompt"].strip().partition("\n")[0], by_name=False)
    return textwrap.shorten(first_line, 72, placeholder="…").lstrip("…") or f"Run {launch['id']}"


def body_of(launch: dict[str, Any], server: str, answer: str) -> str:
    """The answer and the prompt are cut to fit, so that the rest of the template stays whole."""
    plan: Plan = launch["plan"]
    template = plan["pr_template"] or DEFAULT_TEMPLATE
    texts = {"summary": answer, "prompt": launch["prompt"]}
    texts = {name: mask(text, [launch["token"]], by_name=False) for name, text in texts.items()}
    facts = {
        "profile": plan["profile"] or "no profile",
        "branch": launch["checkout"]["branch"],
        "run_url": server + launch["page"],
    }

    def filled(longest: int) -> str:
        """In one pass, so that a placeholder in the agent's own words stays text."""
        values = facts | {name: _cut(text, longest) for name, text in texts.items()}
        return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)

    lengths = range(len(CUT), LONGEST_BODY + 1)
    fitting = bisect(lengths, LONGEST_BODY, key=lambda longest: len(filled(longest)))
    return _cut(filled(lengths[max(fitting - 1, 0)]), LONGEST_BODY)


def awaits_gates(plan: Plan) -> bool:
    """Whether a check or a review could still stop a run whose agent has succeeded."""
    return bool(plan["require_review"] or visual_checks_in(plan["post_flight_checks"]))


def open_pull_request(worktree: Worktree, title: str, body: str, *, draft: bool) -> str:
    """Returns its address. A follow-up finds the one that its branch already has."""
    head = f"--head={worktree.branch}"
    if existing := _gh(worktree, "list", head, "--json=url", "--jq=.[].url"):
        url = _address_in(existing)
        if draft:
            _make_draft(worktree, url)
        return url
    options = [head, *([f"--base={worktree.base_branch}"] if worktree.base_branch else [])]
    options += [f"--title={title}", "--body-file=-", *(["--draft"] if draft else [])]
    return _address_in(_gh(worktree, "create", *options, stdin=body))


def _make_draft(worktree: Worktree, url: str) -> None:
    """Someone may have marked it ready, but its new commit has passed nothing yet."""
    try:
        _gh(worktree, "ready", url, "--undo")
    except NotOpened as error:
        raise NotOpened(
            f"{url} has the new commit, and could not become a draft: {error}"
        ) from None


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - len(CUT)] + CUT


def _address_in(said: str) -> str:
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
