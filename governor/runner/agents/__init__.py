"""An adapter for each agent in `capabilities.agents`, in the module that has the agent's name."""

from importlib import import_module
from inspect import getmembers, isclass

from capabilities.agents import Agent
from governor.runner.agents.base import Adapter


def _adapter_for(agent: Agent) -> type[Adapter]:
    module = import_module(f"{__name__}.{agent}")
    for _, each in getmembers(module, isclass):
        # A module may also import another agent's adapter, to build on it.
        if issubclass(each, Adapter) and each.__module__ == module.__name__:
            return each
    raise ImportError(f"{module.__name__} must define a subclass of Adapter.")


ADAPTERS = {agent.value: _adapter_for(agent) for agent in Agent}
