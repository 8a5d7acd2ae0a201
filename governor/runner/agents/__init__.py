from governor.runner.agents.base import Adapter

ADAPTERS: dict[str, type[Adapter]] = {}
