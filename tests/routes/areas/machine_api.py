from governor.machines.services import machine_connect
from tests.routes.roles import MEMBER, RUNNER
from tests.support.machines import FACTS

API = {
    "machines": {"GET": MEMBER, "POST": MEMBER},
    "machines/current": {"GET": RUNNER, "DELETE": RUNNER},
    "machines/{machine_id}": {"DELETE": MEMBER},
}


class Subjects:
    @property
    def machine_id(self):
        return machine_connect(self.holder, key="laptop", **FACTS)[0].pk
