! A Fortran user of the installed library. It declares the few calls that it needs.
module tracejit
  use iso_c_binding
  implicit none

  type, bind(c) :: tj_size
    type(c_ptr) :: expression = c_null_ptr
    integer(c_int64_t) :: value = 0
  end type

  type, bind(c) :: tj_shape
    integer(c_int) :: rank = 0
    type(tj_size) :: dims(8)
  end type

  ! As it starts, this means float32 on the CPU.
  type, bind(c) :: tj_options
    integer(c_int) :: device_type = 0, device_index = 0, dtype = 0
    logical(c_bool) :: pinned = .false.
    integer(c_int32_t) :: reserved(4) = 0
  end type

  interface
    type(tj_size) function tj_size_of(n) bind(c)
      import
      integer(c_int64_t), value :: n
    end function

    type(c_ptr) function tj_from_data(host, shape, options) bind(c)
      import
      type(*), intent(in) :: host(*)
      type(tj_shape), value :: shape
      type(tj_options), value :: options
    end function

    integer(c_int) function tj_read(t, host, bytes) bind(c)
      import
      type(c_ptr), value :: t
      type(*) :: host(*)
      integer(c_size_t), value :: bytes
    end function

    type(c_ptr) function tj_none() bind(c)
      import
    end function

    type(c_ptr) function tj_number_float(number) bind(c)
      import
      real(c_double), value :: number
    end function

    type(c_ptr) function tj_clamp(x, min, max) bind(c)
      import
      type(c_ptr), value :: x, min, max
    end function

    type(c_ptr) function tj_sum(x, dim, keepdim) bind(c)
      import
      type(c_ptr), value :: x
      integer(c_int), value :: dim
      logical(c_bool), value :: keepdim
    end function

    type(c_ptr) function tj_trace(model, user, examples, n_inputs, n_outputs) bind(c)
      import
      type(c_funptr), value :: model
      type(c_ptr), value :: user
      type(c_ptr), intent(in) :: examples(*)
      integer(c_size_t), value :: n_inputs, n_outputs
    end function

    type(c_ptr) function tj_compile(graph, options) bind(c)
      import
      type(c_ptr), value :: graph, options
    end function

    integer(c_int) function tj_run(program, inputs, n_inputs, outputs, n_outputs) bind(c)
      import
      type(c_ptr), value :: program
      type(c_ptr), intent(in) :: inputs(*)
      type(c_ptr), intent(out) :: outputs(*)
      integer(c_size_t), value :: n_inputs, n_outputs
    end function
  end interface

contains

  ! Fortran's matrices are column-major, so the dimensions are listed backwards.
  type(c_ptr) function tensor_of(matrix)
    real(c_float), intent(in) :: matrix(:, :)
    type(tj_shape) :: shape
    shape%rank = 2
    shape%dims(1) = tj_size_of(size(matrix, 2, c_int64_t))
    shape%dims(2) = tj_size_of(size(matrix, 1, c_int64_t))
    tensor_of = tj_from_data(matrix, shape, tj_options())
  end function

  subroutine sum_positive_parts(inputs, outputs, user) bind(c)
    type(c_ptr), intent(in) :: inputs(*)
    type(c_ptr), intent(out) :: outputs(*)
    type(c_ptr), value :: user
    outputs(1) = tj_sum(tj_clamp(inputs(1), tj_number_float(0d0), tj_none()), -1, .false._c_bool)
  end subroutine
end module

program consumer
  use tracejit
  implicit none
  integer(c_size_t), parameter :: one = 1
  real(c_float) :: x(2, 3) = reshape([1, -2, 3, 4, -5, -6], [2, 3]), sums(3)
  type(c_ptr) :: graph, outputs(1)

  graph = tj_trace(c_funloc(sum_positive_parts), c_null_ptr, [tensor_of(transpose(x))], one, one)
  if (tj_run(tj_compile(graph, c_null_ptr), [tensor_of(x)], one, outputs, one) /= 0) error stop
  if (tj_read(outputs(1), sums, c_sizeof(sums)) /= 0) error stop
  print *, "the columns' positive parts add up to", sums
  if (any(abs(sums - sum(max(x, 0.0), dim=1)) > 0)) error stop
end program
