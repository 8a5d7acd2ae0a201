"""Django admin for support staff: they find and read, and change only through named operations."""
