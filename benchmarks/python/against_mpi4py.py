"""Times every call on NumPy arrays and objects, over Ferry and mpi4py in one run.

    mpirun -n 2 python against_mpi4py.py [CALL...]

Start it with the launcher of the MPI that is to be the rival.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI
from timing import Call, compare, heading, row

import ferry


def calls(world: ferry.World, size: int) -> dict[str, tuple[Call, Call]]:
    """`size` is the bytes of one rank's share."""
    mpi, peer = MPI.COMM_WORLD, 1 - world.rank
    lengths = (1, 1, world.size, world.size)
    mine, out, whole, other = (np.ones(max(1, size // 8) * n) for n in lengths)
    value = {"data": bytes(size)}

    def round_trip(send: Callable[[Any, int], object], recv: Callable[[Any, int], object]) -> Call:
        if world.rank == 0:
            return lambda: (send(mine, peer), recv(out, peer))
        return (lambda: (recv(out, peer), send(mine, peer))) if world.rank == 1 else tuple

    return {
        "allreduce": (lambda: world.allreduce(mine, out), lambda: mpi.Allreduce(mine, out)),
        "iallreduce": (
            lambda: world.iallreduce(mine, out).wait(),
            lambda: mpi.Iallreduce(mine, out).Wait(),
        ),
        "bcast": (lambda: world.bcast(mine), lambda: mpi.Bcast(mine)),
        "reduce": (lambda: world.reduce(mine, out), lambda: mpi.Reduce(mine, out)),
        "scan": (lambda: world.scan(mine, out), lambda: mpi.Scan(mine, out)),
        "exscan": (lambda: world.exscan(mine, out), lambda: mpi.Exscan(mine, out)),
        "reduce_scatter": (
            lambda: world.reduce_scatter(whole, out),
            lambda: mpi.Reduce_scatter_block(whole, out),
        ),
        "allgather": (lambda: world.allgather(mine, whole), lambda: mpi.Allgather(mine, whole)),
        "gather": (lambda: world.gather(mine, whole), lambda: mpi.Gather(mine, whole)),
        "scatter": (lambda: world.scatter(whole, out), lambda: mpi.Scatter(whole, out)),
        "alltoall": (lambda: world.alltoall(whole, other), lambda: mpi.Alltoall(whole, other)),
        "send_recv": (round_trip(world.send, world.recv), round_trip(mpi.Send, mpi.Recv)),
        "bcast_object": (lambda: world.bcast_object(value), lambda: mpi.bcast(value)),
        "allgather_object": (lambda: world.allgather_object(value), lambda: mpi.allgather(value)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CALL")
    parser.add_argument("--bytes", type=int, nargs="+", default=[8, 65536, 1 << 20])
    parser.add_argument("--seconds", type=float, default=0.1, help="for each figure")
    args = parser.parse_args()

    mpi = MPI.COMM_WORLD
    with ferry.init(
        rank=mpi.rank, size=mpi.size, exchange=lambda mine: b"".join(mpi.allgather(mine))
    ) as world:

        def report(name: str, size: object, pair: tuple[Call, Call]) -> None:
            if not args.names or name in args.names:
                times = compare(pair, lambda mine: max(world.allgather_object(mine)), args.seconds)
                if world.rank == 0:
                    print(row(name, size, times), flush=True)

        if world.rank == 0:
            print(" ".join(MPI.Get_library_version().split()[:3]), heading("mpi4py"), sep="\n")
        report("barrier", "", (world.barrier, mpi.Barrier))
        for size in args.bytes:
            for name, pair in calls(world, size).items():
                report(name, size, pair)


if __name__ == "__main__":
    main()
