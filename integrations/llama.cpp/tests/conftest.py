import contextlib
import socket
import subprocess
import time

import pytest

from harness.programs import BIN, environment


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def serve(tmp_path):
    """Starts a server on loopback, and gives its port and log once it listens."""
    with contextlib.ExitStack() as stack:

        def start(program, *arguments, plugin):
            port = free_port()
            log = tmp_path / f"{port}.log"
            command = [BIN / program, "--host", "127.0.0.1", "--port", port, *arguments]
            process = subprocess.Popen(
                list(map(str, command)),
                env=environment(plugin=plugin),
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            while process.poll() is None:
                with contextlib.suppress(ConnectionRefusedError):
                    socket.create_connection(("127.0.0.1", port)).close()
                    return port, log
                time.sleep(0.05)
            pytest.fail(log.read_text())

        yield start
