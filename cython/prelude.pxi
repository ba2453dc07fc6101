# The C names that every included file may use.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES
from libc.float cimport DBL_EPSILON, DBL_MAX, FLT_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, log, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from vector cimport *

cdef object as_array, dtype, ndarray, new_array
from numpy import asarray as as_array, dtype, empty as new_array, ndarray
