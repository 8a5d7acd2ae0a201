from governor.runs.models import RunFile
from tests.routes.roles import READ_ONLY
from tests.support.cast import launch

PAGES = {
    "w/{workspace}/runs/files/{file_id}": READ_ONLY,
    "w/{workspace}/runs/files/{file_id}/download": READ_ONLY,
}
API = {"runs/{run_id}/files": READ_ONLY, "run-files/{file_id}": READ_ONLY}


class Subjects:
    @property
    def file_id(self):
        run = launch(self.holder).run
        return RunFile.objects.create(run=run, root="plan", name="a.md", content="A", size=1).pk
