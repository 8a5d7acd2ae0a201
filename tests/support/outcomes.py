from django.utils import timezone

from governor.learning.evidence import record_outcome
from governor.learning.models import Observation


def feed(profile, model, outcomes, cost=0.5):
    """Gives the profile a history, without the runs."""
    for success in outcomes:
        record_outcome(
            Observation(
                profile=profile,
                version=profile.version,
                agent=profile.default_agent,
                model=model,
                success=bool(success),
                cost=cost,
                watched=True,
                created_at=timezone.now(),
            )
        )
