"""Solves Poisson's equation on a square with PETSc, in several ways: poisson.py FILE.

Rank 0 prints the MPI library and the results. The exact solution goes to FILE, through MPI's files.
"""

import sys

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc

POINTS = 24
STEP = 1 / (POINTS + 1)
report = PETSc.Sys.Print
report(f"library: {' '.join(MPI.Get_library_version().split()[:3])}")
report(f"result: {PETSc.COMM_WORLD.size} ranks")

grid = PETSc.DMDA().create((POINTS, POINTS), stencil_width=1)
matrix, load, exact = grid.createMatrix(), grid.createGlobalVec(), grid.createGlobalVec()
loads, exacts = grid.getVecArray(load), grid.getVecArray(exact)

# The five-point stencil is exact for x(1 - x) y(1 - y).
for i in range(*grid.getRanges()[0]):
    for j in range(*grid.getRanges()[1]):
        across, up = ((k + 1) * STEP * (1 - (k + 1) * STEP) for k in (i, j))
        loads[i, j], exacts[i, j] = 2 * (across + up) * STEP**2, across * up
        row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
        row.index = i, j
        for point in (i, j), (i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1):
            if all(0 <= k < POINTS for k in point):
                column.index = point
                matrix.setValueStencil(row, column, 4 if point == (i, j) else -1)
matrix.assemble()

# MUMPS is written in Fortran.
solution = grid.createGlobalVec()
for method, preconditioner in ("cg", "bjacobi"), ("gmres", "hypre"), ("preonly", "lu"):
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-11)
    solver.getPC().setType(preconditioner)
    solver.getPC().setFactorSolverType("mumps")
    solver.solve(load, solution)
    np.testing.assert_allclose(solution.array, exact.array, rtol=1e-7)
    # MPIs may add the ranks' shares in different orders, so sums agree only in their leading digits.
    report(f"result: {preconditioner}, {solver.its} iterations, norm {solution.norm():.10g}")
    solver.destroy()

viewer = PETSc.Viewer().createMPIIO(sys.argv[1], "w")
exact.view(viewer)
viewer.destroy()
