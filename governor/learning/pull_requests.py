"""A merged pull request is a success for the run that made it, and a closed one a failure."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Q, QuerySet

from agentsettings.workspaces.models import Workspace
from governor.learning.evidence import can_be_rated, learn_from
from governor.learning.models import PullRequest
from governor.runs.models import Purpose, Run, Source, Status
from governor.runs.selectors import projects_at

# A run that began longer than this before a pull request was opened did not make its branch.
LOOK_BACK = timedelta(days=14)
# Senders give times in whole seconds.
PRECISION = timedelta(seconds=1)
MOST_CANDIDATES = 50


@dataclass(frozen=True)
class News:
    """A pull request was closed or reopened."""

    url: str
    repository: str
    """The key of the repository that holds its branch, which may be a fork."""
    branch: str
    """Empty if the branch is one that everybody works on."""
    merged: bool | None
    """None if it was reopened."""
    by: str
    """The forge's id for whoever did it. Empty if it does not say."""
    opened_at: datetime
    at: datetime


def take_news(workspace: Workspace, news: News) -> str:
    """Says what came of it, in words that any member may read. Lock the workspace first."""
    pull, _ = PullRequest.objects.get_or_create(
        workspace=workspace,
        url=news.url,
        defaults={"repository": news.repository, "branch": news.branch, "changed_at": news.at},
    )
    if pull.merged or news.at < pull.changed_at:  # Deliveries can arrive in any order.
        return "Later news of this pull request has already arrived."
    pull.merged, pull.closed_by, pull.changed_at = news.merged, news.by, news.at
    if pull.run is None and news.merged is not None:
        pull.run = _maker_of(pull, news)
    pull.save()
    if pull.run:
        learn_from(pull.run)
    if news.merged is None:
        return "The pull request is open again, and does not count."
    if pull.run is None:
        return "No run matches the pull request."
    return f"The pull request was {'merged' if news.merged else 'closed'}, and matches a run."


def _maker_of(pull: PullRequest, news: News) -> Run | None:
    """Of the runs that worked on it, the one that wrote most before it was opened."""
    runs = pull.workspace.runs.filter(purpose=Purpose.WORK, profile__isnull=False)
    # A member can report any address, so one that a runner reported comes first.
    named = runs.filter(pull_request_url=pull.url)
    by_runner = named.filter(claims__isnull=False)
    # Only a workflow's last step reports it, but all its steps worked on it.
    steps = pull.workspace.runs.filter(source=Source.WORKFLOW, claims__isnull=False)
    if last := steps.filter(pull_request_url=pull.url).only("first_in_thread").first():
        by_runner = runs.filter(Q(pk=last.thread) | Q(first_in_thread=last.thread))
    for matching in (by_runner, named, _on_its_branch(runs, pull, news)):
        found = matching.defer("prompt", "answer", "diff")[:MOST_CANDIDATES]
        if makers := [run for run in found if can_be_rated(run) or _awaits_its_end(run)]:
            opened = news.opened_at + PRECISION
            return max(makers, key=lambda run: (run.created_at < opened, run.output_tokens or 0))
    return None


def _on_its_branch(runs: QuerySet[Run], pull: PullRequest, news: News) -> QuerySet[Run]:
    bases = {each.base_branch for each in projects_at(pull.workspace, f"https://{news.repository}")}
    if not (news.repository and news.branch) or news.branch in bases:
        return runs.none()
    place = Q(repository=news.repository, branch=news.branch)
    # A name can be used again. What came before its last pull request ended belongs to that.
    earlier = PullRequest.objects.filter(
        place, workspace=pull.workspace, merged__isnull=False, changed_at__lte=news.opened_at
    )
    ended = earlier.exclude(pk=pull.pk).aggregate(at=Max("changed_at"))["at"]
    since = max(filter(None, [ended, news.opened_at - LOOK_BACK]))
    free = runs.filter(pull_requests=None).exclude(pull_request_url__gt="")
    return free.filter(place, created_at__range=(since, news.at + PRECISION))


def _awaits_its_end(run: Run) -> bool:
    return run.status in {Status.RUNNING, Status.NEEDS_REVIEW}
