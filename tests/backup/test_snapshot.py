from agentsettings.backup.engines import engine
from agentsettings.workspaces.models import Project
from agentsettings.workspaces.services.workspaces import project_create
from tests.support.races import race


def test_a_snapshot_neither_holds_a_writer_up_nor_sees_its_work(transactional_db, owner):
    with engine().snapshot():
        assert Project.objects.count() == 1
        race(lambda: project_create(owner, name="later"))
        assert Project.objects.count() == 1
    assert Project.objects.count() == 2
