! Uses what MPICH's Fortran library needs of the C library. Rank 0 prints the number of ranks.
module callbacks
    use mpi
    implicit none
    integer :: deleted = 0, released = 0, handled(2) = 0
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

    subroutine append_digits(left, right, count, datatype)
        integer :: count, datatype, left(count), right(count)
        right = 10 * left + right
    end subroutine

    subroutine note_error(handle, code)
        integer :: handle, code
        handled = [handle, code]
    end subroutine

    subroutine use_callbacks(rank, ranks)
        integer, intent(in) :: rank, ranks
        integer :: op, handler, digits(1), error
        call MPI_Op_create(append_digits, .false., op, error)
        digits = rank + 1
        call MPI_Reduce_local([7], digits, 1, MPI_INTEGER, op, error)
        call require(digits(1) == 71 + rank, 'the operation')
        digits = merge(1, 0, rank == ranks - 1)
        call MPI_Allreduce(MPI_IN_PLACE, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
        call require(digits(1) == 1, 'the order of the operation')
        call MPI_Op_free(op, error)

        call MPI_Comm_create_errhandler(note_error, handler, error)
        call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, error)
        call MPI_Errhandler_free(handler, error)
        call MPI_Bcast(digits, 1, MPI_INTEGER, 5, MPI_COMM_SELF, error)
        call require(all(handled == [MPI_COMM_SELF, MPI_ERR_ROOT]), 'the error handler')

        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
        call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, handler, error)
        call require(error == MPI_ERR_UNSUPPORTED_OPERATION, 'the refusal')
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, error)
    end subroutine

    ! Each rank writes a row of a matrix, and reads all of it.
    subroutine use_file(rank, ranks)
        integer, intent(in) :: rank, ranks
        integer :: file, row, handler, matrix(ranks, 2), i, error
        integer(MPI_OFFSET_KIND), parameter :: start = 0
        call MPI_File_open(MPI_COMM_WORLD, 'matrix  ', &
                           MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                           MPI_INFO_NULL, file, error)
        call MPI_Type_create_subarray(2, [ranks, 2], [1, 2], [rank, 0], MPI_ORDER_FORTRAN, &
                                      MPI_INTEGER, row, error)
        call MPI_Type_commit(row, error)
        call MPI_File_set_view(file, start, MPI_INTEGER, row, 'native', MPI_INFO_NULL, error)
        call MPI_File_write_all(file, [rank, ranks + rank], 2, MPI_INTEGER, MPI_STATUS_IGNORE, error)
        call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, 'native', MPI_INFO_NULL, error)
        matrix = -1
        call MPI_File_read_at(file, start, matrix, 2 * ranks, MPI_INTEGER, MPI_STATUS_IGNORE, error)
        call require(all([matrix] == [(i, i = 0, 2 * ranks - 1)]), 'the file')

        call MPI_File_create_errhandler(note_error, handler, error)
        call MPI_File_set_errhandler(file, handler, error)
        call MPI_File_seek(file, start - 1, MPI_SEEK_SET, error)
        call require(all(handled == [file, MPI_ERR_ARG]), "the file's error handler")
        call MPI_File_close(file, error)
        call require(error == MPI_SUCCESS .and. file == MPI_FILE_NULL, 'the closed file')
    end subroutine

    ! Each rank adds to a counter on every rank, and then fetches rank 0's.
    subroutine use_window(rank, ranks)
        integer, intent(in) :: rank, ranks
        integer, volatile :: counter(1), fetched(1)
        integer :: window, handler, other, error, one(1) = 1
        integer(MPI_ADDRESS_KIND), parameter :: start = 0, bytes = 4
        integer(MPI_ADDRESS_KIND) :: value
        logical :: found
        counter = 100 * rank
        call MPI_Win_create(counter, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, error)
        call MPI_Win_fence(0, window, error)
        do other = 0, ranks - 1
            call MPI_Accumulate(one, 1, MPI_INTEGER, other, start, 1, MPI_INTEGER, MPI_SUM, window, error)
        end do
        call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, error)
        call MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window, error)
        call MPI_Get(fetched, 1, MPI_INTEGER, 0, start, 1, MPI_INTEGER, window, error)
        call MPI_Win_unlock(0, window, error)
        call require(counter(1) == 100 * rank + ranks .and. fetched(1) == ranks, 'the window')
        call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, found, error)
        call require(found .and. value == bytes, "the window's size")

        call MPI_Win_create_errhandler(note_error, handler, error)
        call MPI_Win_set_errhandler(window, handler, error)
        call MPI_Win_unlock(0, window, error)
        call require(all(handled == [window, MPI_ERR_RMA_SYNC]), "the window's error handler")
        call MPI_Win_free(window, error)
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
    call use_callbacks(rank, ranks)
    call use_file(rank, ranks)
    call use_window(rank, ranks)
    if (rank == 0) print '(i0)', ranks
    call MPI_Finalize(error)
end program
