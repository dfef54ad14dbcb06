! Uses what MPICH's Fortran library needs of the C library. Rank 0 prints the number of ranks.
module callbacks
    use mpi
    implicit none
    integer :: deleted = 0, released = 0
contains
    subroutine require(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (condition) return
        print *, 'wrong: ', what
        error stop 1
    end subroutine

    subroutine copy_doubled(comm, keyval, extra, old, new, flag, error)
        integer :: comm, keyval, error
        integer(MPI_ADDRESS_KIND) :: extra, old, new
        logical :: flag
        new = 2 * old
        flag = .true.
        error = MPI_SUCCESS
    end subroutine

    subroutine note_deletion(comm, keyval, value, extra, error)
        integer :: comm, keyval, error
        integer(MPI_ADDRESS_KIND) :: value, extra
        deleted = int(value)
        error = MPI_SUCCESS
    end subroutine

    subroutine query(extra, status, error)
        integer(MPI_ADDRESS_KIND) :: extra
        integer :: status(MPI_STATUS_SIZE), error
        status(MPI_TAG) = int(extra)
        error = MPI_SUCCESS
    end subroutine

    subroutine release(extra, error)
        integer(MPI_ADDRESS_KIND) :: extra
        integer :: error
        released = int(extra)
        error = MPI_SUCCESS
    end subroutine

    subroutine cancel(extra, complete, error)
        integer(MPI_ADDRESS_KIND) :: extra
        logical :: complete
        integer :: error
        error = MPI_SUCCESS
    end subroutine
end module

! A row of an array, through the modern module, which makes a datatype of it.
subroutine pass_row(rank, ranks)
    use mpi_f08
    use callbacks, only: require
    implicit none
    integer, intent(in) :: rank, ranks
    integer :: sent(3, 4), got(4)
    sent = -1
    sent(2, :) = rank
    call MPI_Sendrecv(sent(2, :), 4, MPI_INTEGER, mod(rank + 1, ranks), 0, got, 4, MPI_INTEGER, &
                      MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call require(all(got == mod(rank + ranks - 1, ranks)), 'the row')
    call MPI_Allreduce(MPI_IN_PLACE, got, 4, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
    call require(all(got == ranks - 1), 'the maximum')
end subroutine

program bindings
    use callbacks
    implicit none
    integer :: rank, ranks, error, keyval, copy, request, length, kind_type, status(MPI_STATUS_SIZE)
    integer(MPI_ADDRESS_KIND) :: value, extra = 7
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    double precision :: best(2)
    real(selected_real_kind(30)) :: total(1)
    logical :: found, any_last(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    call MPI_Get_library_version(version, length, error)
    call require(version(1:5) == 'Ferry', 'the library')

    best = [dble(-rank), dble(rank)]
    call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, MPI_COMM_WORLD, error)
    call require(nint(best(2)) == ranks - 1, 'the pair')
    any_last = rank == ranks - 1
    call MPI_Allreduce(MPI_IN_PLACE, any_last, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
    call require(any_last(1), 'the logical')
    total = 1
    call MPI_Type_create_f90_real(30, MPI_UNDEFINED, kind_type, error)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, kind_type, MPI_SUM, MPI_COMM_WORLD, error)
    call require(nint(total(1)) == ranks, 'the quadruple')

    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, error)
    call require(found .and. value == 524287, 'the highest tag')
    call MPI_Comm_create_keyval(copy_doubled, note_deletion, keyval, extra, error)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, 21_MPI_ADDRESS_KIND, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_get_attr(copy, keyval, value, found, error)
    call MPI_Comm_free(copy, error)
    call require(found .and. value == 42 .and. deleted == 42, 'the attribute')

    call MPI_Grequest_start(query, release, cancel, extra, request, error)
    call MPI_Grequest_complete(request, error)
    call MPI_Wait(request, status, error)
    call require(status(MPI_TAG) == 7 .and. released == 7, 'the generalized request')

    call pass_row(rank, ranks)
    if (rank == 0) print '(i0)', ranks
    call MPI_Finalize(error)
end program
