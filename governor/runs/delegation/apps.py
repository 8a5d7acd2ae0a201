from django.apps import AppConfig


class DelegationConfig(AppConfig):
    name = "governor.runs.delegation"

    def ready(self) -> None:
        from governor.runs import ending, launching
        from governor.runs.delegation import batches, catalogue
        from governor.runs.queue import recovery

        launching.on_created.append(catalogue.record_catalogue)
        ending.on_ended.append(batches.cancel_children)
        recovery.on_requeued += [batches.cancel_children, batches.forget_result]
