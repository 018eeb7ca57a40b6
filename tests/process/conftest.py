from tests.mcp_wire.conftest import anyio_backend  # noqa: F401
