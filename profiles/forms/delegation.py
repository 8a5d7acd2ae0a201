"""The advanced Form's controls for delegation."""

from typing import Any

from agentsettings.web.forms import WordsField
from profiles.forms.base import control, described
from profiles.forms.detail import DetailForm

ANY_CALLER = "*"
DELEGATION_CONTROLS = [
    "can_delegate", "max_concurrent_children", "max_children_per_run", "result_budget",
    "allow_as_subagent", "subagent_only", "allowed_callers",
]  # fmt: skip


class CallersField(WordsField):
    """Shows null as *, which keeps "any" apart from the empty list."""

    def prepare_value(self, value: Any) -> Any:
        return ANY_CALLER if value is None else super().prepare_value(value)


class DelegationControls(DetailForm):
    can_delegate = control("can_delegate")
    result_budget = control("result_budget")
    max_concurrent_children = control("max_concurrent_children")
    max_children_per_run = control("max_children_per_run")
    allow_as_subagent = control("allow_as_subagent")
    subagent_only = control("subagent_only")
    allowed_callers = CallersField(**described("allowed_callers"))
