import asyncio

import pytest

from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.models import Project
from governor.gateway.database import Database


@pytest.fixture
def together(transactional_db, owner):
    """Adds a project for each name at once, as `add` says, and returns what each caller got."""

    def add(name):
        Project.objects.create(workspace=owner.workspace, name=name)
        if name == "refused":
            raise Forbidden("No")
        if name == "faulty":
            raise KeyError(name)
        return name

    async def all_at_once(names):
        database = Database()
        try:
            shares = (database.write_together((), add, name) for name in names)
            return await asyncio.gather(*shares, return_exceptions=True)
        finally:
            await asyncio.to_thread(database.close)

    return lambda *names: asyncio.run(all_at_once(names))


def stored():
    return set(Project.objects.exclude(name="default").values_list("name", flat=True))


def test_a_refusal_keeps_what_it_recorded(together):
    first, refusal, last = together("first", "refused", "last")
    assert (first, type(refusal), last) == ("first", Forbidden, "last")
    assert stored() == {"first", "refused", "last"}


def test_a_fault_undoes_and_fails_only_its_own_share(together):
    first, fault, last = together("first", "faulty", "last")
    assert (first, type(fault), last) == ("first", KeyError, "last")
    assert stored() == {"first", "last"}
