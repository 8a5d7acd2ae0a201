"""Migrating a database that has no tables yet, which a first start and a restore both wait for."""

from django.db.migrations.state import ProjectState


class EmptyTables(ProjectState):
    """After each operation, rebuilds only the class of the model that it changed.

    Django also rebuilds every related model, which through the workspace is nearly all of them.
    A test holds the resulting schema equal to Django's own.
    """

    def reload_model(self, app_label: str, model_name: str, delay: bool = False) -> None:
        if "apps" not in vars(self):  # Nothing has been built yet.
            return
        self.is_delayed = True  # So that a migration's Python code gets all of them afresh.
        built = self.apps.all_models[app_label]
        old = built.get(model_name)
        for name, model in list(built.items()):
            made_for: object = model._meta.auto_created  # Set on a many-to-many's own table.
            if name == model_name or made_for is old:
                self.apps.unregister_model(app_label, name)
        self.apps.render_multiple([self.models[app_label, model_name]])
