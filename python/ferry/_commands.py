"""The commands that pip puts on PATH. Each becomes the program of its name in the package's bin/."""

import os
import signal
import sys
from functools import partial
from typing import NoReturn


def _become(name: str) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


ferry = partial(_become, "ferry")
mpiexec = partial(_become, "ferry-mpiexec")
mpicc = partial(_become, "ferry-mpicc")
mpicxx = partial(_become, "ferry-mpicxx")
mpifort = partial(_become, "ferry-mpifort")
