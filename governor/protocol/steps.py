from dataclasses import dataclass


@dataclass(frozen=True)
class StepBrief:
    """What a runner is told of a run that is a step of a workflow."""

    task: str
    """The workflow's. It gives the titles of the commits and the pull request."""
    name: str = ""
    is_last: bool = True
    needs_branch: bool = False
    """Earlier steps have pushed commits, so it must not start without them."""
    changes: str = ""
    """Their diff, worded to follow the prompt."""
