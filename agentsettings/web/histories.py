"""Numbered pages of a list that only ever gets longer."""

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

COUNTED_AHEAD = 500


class HistoryPaginator(Paginator):
    """Counts no further than `most`, since a full count reads every row."""

    def __init__(self, rows: QuerySet, per_page: int, most: int) -> None:
        super().__init__(rows, per_page)
        counted = rows.order_by()[: most + 1].count()
        self.count, self.has_more = min(counted, most), counted > most


def paginate_history(request: HttpRequest, rows: QuerySet, per_page: int = 25) -> Page:
    asked = request.GET.get("page", "")
    number = max(int(asked[:9]), 1) if asked.isdecimal() else 1
    most = (number - 1) * per_page + COUNTED_AHEAD
    return HistoryPaginator(rows, per_page, most).get_page(number)
