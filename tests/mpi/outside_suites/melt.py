"""Melts a Lennard-Jones crystal in LAMMPS: melt.py [CELLS [STEPS]].

Rank 0 prints the MPI library, the seconds that the steps took, and results that depend on every
message between the ranks.
"""

import hashlib
import sys
import time

from lammps import lammps
from mpi4py import MPI

cells = int(sys.argv[1]) if len(sys.argv) > 1 else 6
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 60
world = MPI.COMM_WORLD


def report(text: str) -> None:
    if world.rank == 0:
        print(text, flush=True)


# No sum over ranks goes into the motion, so every MPI must give the same bits for each atom.
simulation = lammps(cmdargs=["-log", "none", "-screen", "none"], comm=world)
simulation.commands_string(f"""
    units lj
    atom_modify map array
    lattice fcc 0.9
    region cube block 0 {cells} 0 {cells} 0 {cells}
    create_box 1 cube
    create_atoms 1 box
    mass 1 1.0
    pair_style lj/cut 2.2
    pair_coeff * * 1.0 1.0
    variable vx atom 2.5*sin(37*x+11*y+5*z)
    variable vy atom 2.5*sin(7*x+41*y+13*z)
    variable vz atom 2.5*sin(17*x+3*y+43*z)
    velocity all set v_vx v_vy v_vz units box
    neigh_modify every 10 delay 0 check no
    fix motion all nve
    run 0
""")
report(f"library: {' '.join(MPI.Get_library_version().split()[:3])}")
report(f"result: {simulation.get_natoms()} atoms on {simulation.extract_setting('world_size')} ranks")

start = time.perf_counter()
simulation.command(f"run {steps} pre no post no")
report(f"seconds: {time.perf_counter() - start:.4f}")

# MPIs may add the ranks' shares in different orders, so sums agree only in their leading digits.
for quantity in "temp", "pe", "press":
    report(f"result: {quantity} {simulation.get_thermo(quantity):.10g}")
for vector in "x", "v":
    digest = hashlib.sha256(simulation.gather_atoms(vector, 1, 3)).hexdigest()
    report(f"result: {vector} {digest}")
report(f"result: atoms by rank {world.gather(simulation.extract_setting('nlocal'))}")
simulation.close()
