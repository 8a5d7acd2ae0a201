from allauth.account import views as allauth
from django.urls import path

from agentsettings.workspaces.views import passwords, sso, verification

urlpatterns = [
    path("login/", allauth.login, name="account_login"),
    path("logout/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("password/change/", passwords.change, name="account_change_password"),
    path("password/reset/", passwords.ask_to_reset, name="account_reset_password"),
    path("password/reset/sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path(
        "password/reset/<slug:uidb36>/<slug:key>/",
        passwords.reset,
        name="account_reset_password_from_key",
    ),
    path("verify/", verification.verify_address, name="verify_address"),
    path("sso/", sso.start, name="sso"),
    path("sso/callback/", sso.callback, name="sso_callback"),
]
