"""The output artifact. Committing it sets the answer of a run that is still going."""

from agentsettings.errors import Conflict, Forbidden, TooLarge
from governor.runs.files.models import Closure
from governor.runs.files.mounts import PARENT, locate
from governor.runs.files.selectors import content_at
from governor.runs.files.services import while_open
from governor.runs.models import Run
from profiles.choices import Presentation
from profiles.models import Profile

MAX_ANSWER_LENGTH = 100_000


def demand_artifact(run: Run) -> None:
    """At launch, so that a run is held only to what its prompt told it."""
    if run.profile and run.profile.presentation == Presentation.FOREGROUND:
        path = run.plan["required_artifact"] = run.profile.output_artifact
        run.add_to_system_prompt(f"{_how_to_commit(path)} The run fails without that.")
        run.save(update_fields=["plan"])


def artifact_of(run: Run) -> str:
    return run.plan.get("required_artifact") or (run.profile or Profile()).output_artifact


def artifact_commit(run: Run, path: str, *, append: bool) -> int:
    """Returns the answer's length. Later edits to the file do not change the answer."""
    if path.startswith(PARENT):
        raise Forbidden("A run commits only its own answer, never its parent's.")
    if path != artifact_of(run):
        raise Forbidden(f"Only the output artifact, {artifact_of(run)}, can be committed.")
    with while_open(run):
        locate(run, path, to_write=True)
        answer = content_at(run, path)
        if not answer.strip():
            raise Conflict(f"“{path}” is empty.")
        if append and (earlier := committed_by(run)):
            answer = f"{earlier.rstrip()}\n\n{answer}"
        if len(answer) > MAX_ANSWER_LENGTH:
            raise TooLarge(
                f"An answer may have {MAX_ANSWER_LENGTH:,} characters, "
                f"and this would have {len(answer):,}."
            )
        Run.objects.filter(pk=run.pk).update(answer=answer)
    return len(answer)


def files_close(run: Run) -> bool:
    """Returns whether anything was committed. A run that still has to commit stays open."""
    with while_open(run):
        has_committed = bool(committed_by(run))
        if not has_committed and (path := run.plan.get("required_artifact")):
            raise Conflict(f"Nothing is committed, so this run would fail. {_how_to_commit(path)}")
        Closure.objects.update_or_create(run=run, defaults={"claims": run.claims.count()})
    return has_committed


def committed_by(run: Run) -> str:
    return Run.objects.values_list("answer", flat=True).get(pk=run.pk)


def _how_to_commit(path: str) -> str:
    return f"Write your answer to {path} with workspace.write_file, then call workspace.commit."
