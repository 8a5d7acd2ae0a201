"""Inserting a million rows in seconds, which `bulk_create` cannot."""

from django.db import connections, models

ADAPTED = (models.JSONField, models.DateTimeField)


def insert(prototype, changes):
    """A copy of the prototype for each dict of changes, by column. Returns the new ids."""
    model = type(prototype)
    fields = {f.column: f for f in model._meta.concrete_fields if not f.primary_key}
    database = connections["default"]
    shared = {
        column: field.get_db_prep_save(field.pre_save(prototype, add=True), database)
        for column, field in fields.items()
    }
    adapted = {column: field for column, field in fields.items() if isinstance(field, ADAPTED)}

    def row(changed):
        for column in changed.keys() & adapted.keys():
            changed[column] = adapted[column].get_db_prep_save(changed[column], database)
        return tuple((shared | changed).values())

    ids = model.objects.order_by("pk").values_list("pk", flat=True)
    last = ids.last() or 0
    table = f"{model._meta.db_table} ({', '.join(map(database.ops.quote_name, fields))})"
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for changed in changes:
                    copy.write_row(row(changed))
        else:
            marks = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", map(row, changes))
    return ids.filter(pk__gt=last)
