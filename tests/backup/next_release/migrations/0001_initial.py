from django.db import migrations, models


def note_each_workspace(apps, editor):
    for workspace in apps.get_model("workspaces", "Workspace").objects.all():
        apps.get_model("next_release", "Note").objects.create(workspace=workspace)


class Migration(migrations.Migration):
    dependencies = [("workspaces", "__latest__")]
    operations = [
        migrations.CreateModel(
            "Note",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("workspace", models.ForeignKey("workspaces.Workspace", models.CASCADE)),
            ],
        ),
        migrations.RunPython(note_each_workspace),
    ]
