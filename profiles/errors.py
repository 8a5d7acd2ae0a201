from agentsettings.errors import Conflict, Forbidden
from profiles.models import Profile


class StaleRevision(Conflict):
    def __init__(self, current: Profile) -> None:
        super().__init__(
            f"“{current}” changed since you read it, and is now at revision {current.revision}."
        )


class RequiresConfiguration(Conflict):
    def __init__(self, profile: Profile) -> None:
        super().__init__(
            f"“{profile}” requires configuration: choose a model in place of "
            f"“{profile.unmapped_model}”."
        )


class ProfileUnavailable(Forbidden):
    def __init__(self) -> None:
        super().__init__("Pinned agent profile is unavailable or disabled")
