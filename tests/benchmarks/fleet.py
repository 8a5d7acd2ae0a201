"""Gives a deployment people who each have a machine, and prints the machines' credentials."""

import json
import sys

import django


def main(people, projects):
    from django.db import transaction

    from agentsettings.workspaces.access import actor_in
    from agentsettings.workspaces.models import Role, User
    from agentsettings.workspaces.services.members import member_add
    from agentsettings.workspaces.services.workspaces import project_create
    from capabilities.memories.services import memory_create
    from governor.machines.services import machine_connect
    from tests.support.machines import FACTS

    owner, credentials = actor_in(User.objects.get(), "acme"), []
    with transaction.atomic():
        for number in range(projects):
            project_create(owner, name=f"app-{number}", repository=f"git@git.example:app-{number}")
        for number in range(people):
            user = User.objects.create(email=f"person{number}@example.com")
            member = member_add(user, owner.workspace, Role.MEMBER)
            if number % 4 == 0:  # Their prompts cannot be shared with anyone else's.
                memory_create(member, name="taste", content="Likes tabs.", scope="personal")
            credentials.append(machine_connect(member, key="laptop", **FACTS)[1])
    print(json.dumps(credentials))


if __name__ == "__main__":
    django.setup()
    main(*map(int, sys.argv[1:]))
