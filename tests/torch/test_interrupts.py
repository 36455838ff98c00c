import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, threading
import numpy as np, reelfeed as rf
from reelfeed.torch import Loader
signal.signal(signal.SIGINT, signal.default_int_handler)

def hang(batch):
    print(flush=True)
    threading.Event().wait()

dataset = rf.from_arrays({"x": np.arange(9)})
next(iter(Loader(dataset, on_batch=hang, hook_threads=int(sys.argv[1]))))
"""


@pytest.mark.parametrize("threads", [0, 2])
def test_ctrl_c_ends_a_program_whose_hook_hangs(threads):
    command = [sys.executable, "-c", PROGRAM, str(threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
