from tests.mcp_wire.conftest import *  # noqa: F403
