from django import template
from django.db.models import QuerySet

from governor.runs.files.models import RunFile
from governor.runs.files.selectors import own_files
from governor.runs.models import Run

register = template.Library()


@register.filter
def run_files(run: Run) -> QuerySet[RunFile]:
    return own_files(run).defer("content")
