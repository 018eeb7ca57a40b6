from tests.subjects.conftest import ann, bob, cat, eve, held, long_poll  # noqa: F401
