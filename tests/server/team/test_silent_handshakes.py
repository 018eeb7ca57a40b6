import resource
import socket
from contextlib import ExitStack

from intentd.client import Client
from tests.isolation import require_isolation
from tests.server.team.conftest import free_port
from tests.support.spawned import INTENTD


def test_clients_that_never_begin_tls_cannot_use_up_the_brokers_files(spawned, files, tmp_path):
    require_isolation()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    port = free_port()
    url = f"https://localhost:{port}"
    spawned.home.config.write_text(
        f'[server]\nport = {port}\npublic_url = "{url}"\n'
        f'tls_certificate = "{files.certificate}"\ntls_key = "{files.key}"\n'
    )
    limited = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh")
    process = spawned.spawn(*limited, *INTENTD, "serve")
    assert url in process.stdout.readline()
    with ExitStack() as silent:
        for _ in range(600):
            silent.enter_context(socket.create_connection(("127.0.0.1", port)))
        code = spawned.client().invite("dana").code
        with Client.log_in([url], code, ca_file=files.authority, home=tmp_path / "dana") as dana:
            assert dana.me().participant_id == "dana"
    process.terminate()
    assert (process.wait(60), process.stderr.read()) == (0, "")
