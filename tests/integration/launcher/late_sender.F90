! Rank 0 sends to each other rank after that rank has gone to sleep. BINDING is 77, 90 or 2008.
program late_sender
#if BINDING == 2008
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  interface
    subroutine usleep(microseconds) bind(c)
      use iso_c_binding, only: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  integer :: rank, rank_count, peer, pid, value, error_code

  call MPI_Init(error_code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error_code)
  call MPI_Comm_size(MPI_COMM_WORLD, rank_count, error_code)
  if (rank == 0) then
    do peer = 1, rank_count - 1
      call MPI_Recv(pid, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error_code)
      do while (get_process_state(pid) /= 'S')
        call usleep(1000)
      end do
      call usleep(50000)
      call MPI_Send(100 + peer, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, error_code)
    end do
  else
    call MPI_Send(getpid(), 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, error_code)
    call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error_code)
    if (value /= 100 + rank) error stop 'the received value is not 100 + rank'
  end if
  call MPI_Barrier(MPI_COMM_WORLD, error_code)
  call MPI_Finalize(error_code)

contains

  character function get_process_state(process_id)
    integer, intent(in) :: process_id
    character(64) :: path, skipped_fields(2)
    integer :: unit

    write (path, '(a, i0, a)') '/proc/', process_id, '/stat'
    open (newunit=unit, file=path, action='read')
    read (unit, *) skipped_fields, get_process_state
    close (unit)
  end function
end program
