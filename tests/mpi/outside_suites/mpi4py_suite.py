"""Runs the main.py of mpi4py's suite, from the current folder, and says what it ran on."""

import runpy
import sys

sys.path.insert(0, ".")
try:
    runpy.run_path("main.py", run_name="__main__")
finally:
    # The suite has started MPI by now, with options of its own.
    from mpi4py import MPI

    print(f"one of {MPI.COMM_WORLD.size} ranks on {MPI.Get_library_version()}")
