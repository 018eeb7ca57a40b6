from tests.store.conftest import sql, used  # noqa: F401
