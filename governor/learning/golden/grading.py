"""From the end of a case's run to its result: the checks, then a judge if there is a rubric."""

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Refusal, explain, without_undoing_the_rest
from agentsettings.workspaces.access import lock_workspace
from governor.learning.evidence import NOT_THE_MODELS_DOING
from governor.learning.golden.checks import TOOL_CHECKS, run_checks
from governor.learning.models import Evaluation, Result
from governor.runs.checks.judging import request_judgement
from governor.runs.models import UNFINISHED, Exhibit, Judgement, Purpose, Run, Status
from governor.runs.selectors import descendant_ids

RUBRIC = "golden_rubric"
PASSING_SCORE = 0.5
EXHIBIT_LENGTH = 12_000
BRIEF = (
    f"Score the work from 0 to 1 against this rubric. {PASSING_SCORE} or more means that it "
    "meets the rubric.\n\n"
)


def grade_if_evaluated(run: Run) -> None:
    if run.purpose != Purpose.EVALUATION:
        return
    lock_workspace(run.workspace_id)
    is_delegated = run.parent is not None
    while run.parent:
        run = run.parent
    result = Result.objects.filter(run=run, is_settled=False).first()
    if result is None or run.status in UNFINISHED:
        return
    is_graded = False
    with without_undoing_the_rest(f"Grading {run}"):
        _grade(result, run, is_delegated=is_delegated)
        is_graded = True
    if not is_graded:  # Settle it anyway, or the evaluation would wait for ever.
        result.refresh_from_db()
        result.reasons = ["The run could not be graded. The server's log says why."]
        _save(result, is_settled=True)


def take_verdict(judgement: Judgement) -> None:
    for result in Result.objects.filter(run=judgement.subject_id):
        result.judge_passed = None if judgement.score is None else judgement.score >= PASSING_SCORE
        result.judge_reason = judgement.reason
        _save(result, is_settled=True)


def _grade(result: Result, run: Run, *, is_delegated: bool) -> None:
    """`run` is the case's own. `is_delegated` says that one of its descendants has just ended."""
    checks_tools = any(result.checks.get(check) for check in TOOL_CHECKS)
    if is_delegated and not checks_tools:
        return
    if run.status not in {Status.SUCCEEDED, Status.FAILED} or run.failure in NOT_THE_MODELS_DOING:
        result.reasons = [f"The run ended as {run.status}. {run.status_reason}".strip()]
        _save(result, is_settled=True)
        return
    if checks_tools and Run.objects.unfinished().filter(pk__in=descendant_ids(run)).exists():
        return  # The calls of its delegated runs count too, so wait for the last to end.
    result.passed, result.reasons = run_checks(result.checks, run)
    result.cost = None if run.whole_cost_usd is None else float(run.whole_cost_usd)
    awaits_judge = bool(result.rubric) and _call_judge(result, run)
    _save(result, is_settled=not awaits_judge)


def _call_judge(result: Result, run: Run) -> bool:
    """The judge is not told what the checks found, or its agreement would mean nothing."""
    parts = {"The task": run.prompt, "The answer": run.answer, "The diff": run.diff}
    evidence = [Exhibit(text=f"{title}:\n\n{_excerpt(text)}") for title, text in parts.items()]
    try:
        request_judgement(run, BRIEF + result.rubric, evidence, RUBRIC)
    except (Refusal, ValidationError) as refusal:
        result.judge_reason = explain(refusal)
        return False
    return True


def _excerpt(text: str) -> str:
    if len(text) > EXHIBIT_LENGTH:
        return f"{text[:EXHIBIT_LENGTH]}\n[{len(text) - EXHIBIT_LENGTH:,} more characters]"
    return text or "[none]"


def _save(result: Result, *, is_settled: bool) -> None:
    result.is_settled = is_settled
    result.save()
    if not Result.objects.filter(evaluation=result.evaluation_id, is_settled=False).exists():
        Evaluation.objects.filter(pk=result.evaluation_id).update(finished_at=timezone.now())
