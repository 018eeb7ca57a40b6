from tests.subjects.waking.conftest import ann, bob, cat, eve, intentd  # noqa: F401
