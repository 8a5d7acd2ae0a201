import pytest
from django.urls import reverse

from governor.support.urls import site
from tests.support.cast import launch
from tests.support.pages import Pages


@pytest.mark.parametrize("model", site._registry, ids=lambda model: model.__name__)
def test_staff_can_look_but_not_change(model, owner, profile, pages):
    launch(owner, profile)
    prefix, row = f"admin:{model._meta.app_label}_{model._meta.model_name}", model.objects.first()
    assert pages.client.get(reverse(f"{prefix}_changelist"), {"q": "acme"}).status_code == 200
    detail = pages.client.get(reverse(f"{prefix}_change", args=[row.pk]))
    assert detail.status_code == 200
    assert owner.user.password not in detail.text
    for action, args in (("add", []), ("change", [row.pk]), ("delete", [row.pk])):
        assert pages.client.post(reverse(f"{prefix}_{action}", args=args)).status_code == 403


def test_a_workspace_admin_is_not_staff(admin):
    assert Pages(admin).client.get("/admin/", follow=True).status_code == 403


def test_it_uses_the_ordinary_sign_in(db, client):
    assert client.get("/admin/", follow=True).request["PATH_INFO"] == reverse("account_login")
