# The names that every included file may use without asking.

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_EPSILON, DBL_MAX, FLT_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, nextafter, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport abort
from libc.string cimport memcpy, memmove, memset

from core.vector cimport *

cdef object as_array, dtype, ndarray, new_array
import numpy as np
from numpy import asarray as as_array, dtype, empty as new_array, ndarray


cdef int abstract() except -1 with gil:
    raise NotImplementedError


cdef inline void invariant(bint holds) noexcept nogil:
    if CHECKED and not holds:
        abort()
