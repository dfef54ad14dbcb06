"""Writes an HDF5 file from all ranks, or checks it without MPI: arrays.py write|check FILE."""

import sys

import h5py
import numpy as np

RANKS = 4
GRID = np.arange(600 * 500, dtype="f8").reshape(600, 500) / 7
CUBE = np.arange(20 * 30 * 40, dtype=">i4").reshape(20, 30, 40)
RECORDS = np.array([(i, i / 3) for i in range(1000)], dtype=[("id", "i2"), ("mass", "f4")])


def write(path: str) -> None:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    rank = world.rank
    print(f"one of {world.size} ranks on {MPI.Get_library_version()}")
    own = np.s_[rank::RANKS]
    top, left = rank // 2 * 300, rank % 2 * 250
    block = np.s_[top : top + 300, left : left + 250]
    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.attrs["ranks"] = world.size
        columns = file.create_dataset("columns", GRID.shape, GRID.dtype)
        with columns.collective:
            columns[:, own] = GRID[:, own]
        blocks = file.create_dataset("blocks", GRID.shape, GRID.dtype, chunks=(64, 64))
        with blocks.collective:
            blocks[block] = GRID[block]
        packed = file.create_dataset("packed", CUBE.shape, CUBE.dtype, compression="gzip")
        with packed.collective:
            packed[:, own] = CUBE[:, own]
        records = file.create_dataset("group/records", (0,), RECORDS.dtype, maxshape=(None,))
        records.resize(RECORDS.shape)
        records[own] = RECORDS[own]

        # Rank 3 writes nothing, so its rows keep what they were filled with.
        gaps = file.create_dataset("gaps", GRID.shape, GRID.dtype, fillvalue=-1)
        file.atomic = True
        if rank < 3:
            gaps[own] = GRID[own]

    with h5py.File(path, "r", driver="mpio", comm=world) as file:
        blocks = file["blocks"]
        with blocks.collective:
            np.testing.assert_array_equal(blocks[:, own], GRID[:, own])


def check(path: str) -> None:
    gaps = GRID.copy()
    gaps[3::RANKS] = -1
    wanted = {"columns": GRID, "blocks": GRID, "packed": CUBE, "group/records": RECORDS, "gaps": gaps}
    with h5py.File(path, "r") as file:
        for name, values in wanted.items():
            np.testing.assert_array_equal(file[name][...], values, name, strict=True)
        print(f"{len(wanted)} arrays from {file.attrs['ranks']} ranks, MPI: {h5py.get_config().mpi}")


{"write": write, "check": check}[sys.argv[1]](sys.argv[2])
