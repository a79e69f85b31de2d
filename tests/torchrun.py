"""Two gloo processes on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path


def torchrun(module, *arguments):
    """Run a module, and give its standard output."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2"]
    launcher += ["--master_addr=127.0.0.1", f"--master_port={port}"]
    return subprocess.check_output(
        [*launcher, "-m", module, *map(str, arguments)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        cwd=Path(__file__).parents[1],
        text=True,
        timeout=300,
    )
