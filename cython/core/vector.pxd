# The types and primitives of vector.h. Cython takes `vec` for a double, so + - * / work on it;
# never mix it with a scalar (use splat), and never compare it with < (use the functions here).
from libc.stdint cimport int32_t, int64_t, uint64_t

ctypedef Py_ssize_t idx  # every count, offset and product of sizes
ctypedef int32_t slot_t  # a stored point or cluster number, widened to idx before any arithmetic

cdef enum:
    NOBODY = -1  # in place of a slot
    CACHE_LINE = 64

cdef struct Slots:
    const slot_t* ids
    idx count

cdef struct Span:
    idx start, stop

cdef extern from "core/vector.h" nogil:
    ctypedef double vec
    ctypedef float fvec
    enum:
        LANES  # doubles in a vec: 1, 2, 4 or 8
        FLANES  # floats in an fvec
        TAG_MASK
        FAST_BYTES  # whether add_byte_products() is one instruction
        BYTE_OFFSET  # 128 where that instruction takes one side without a sign, or else 0
        CHECKED  # whether this is the sanitizer build

    vec splat(double x)
    vec load(const double* p)
    vec load_floats(const float* p)
    vec load_bytes(const uint64_t* words, int k)  # byte k of each word, from the lowest
    vec add_words(vec sums, const uint64_t* words)  # with the bits of each lane as an integer
    void store(double* p, vec v)
    vec fused_difference(vec a, vec b)  # the bits of a - b, from a multiplier instead of an adder
    vec vabs(vec a)
    vec vsqrt(vec a)
    vec vmin(vec a, vec b)  # b where either is NaN
    vec vmax(vec a, vec b)  # likewise
    vec where_less(vec a, vec b, vec yes, vec no)
    vec where_unequal(vec a, vec b, vec yes)  # 0 elsewhere
    vec keep_lanes(unsigned bits, vec v)  # infinity where bit k is clear
    vec tagged(vec a, int64_t tag)  # `tag` replaces the bits of TAG_MASK, the lowest 30
    # Counts bits in each lane, in a form of its own that starts as 0 and holds 31 words' worth.
    vec tally_common_bits(vec tally, uint64_t word, vec words)
    vec tallied(vec tally)  # the counts as numbers
    double first_lane(vec v)
    double least_lane(vec v)
    vec runs_of(vec a, vec b, int run, bint odd)  # the even or odd runs of a and b, in turn
    unsigned lanes_upto(vec a, vec b)  # bit k is set where a[k] <= b[k]

    # Single precision is for searches only: multiply_add rounds differently on each machine.
    fvec fsplat(float x)
    fvec fload(const float* p)
    void fstore(float* p, fvec v)
    fvec fvmax(fvec a, fvec b)
    fvec multiply_add(fvec a, fvec b, fvec c)
    float lane_sum(fvec v)
    unsigned flanes_upto(fvec a, fvec b)

    # Each lane holds a 32-bit sum, or four bytes. Those of `lanes` have BYTE_OFFSET added.
    fvec add_byte_products(fvec sums, const float* word, fvec lanes)
    fvec as_floats(fvec sums, int32_t surplus)  # the sums less the surplus

    # Of eight slots, those after `place` take the one before; reads slots[-1].
    void shift_slots(slot_t* slots, slot_t place, slot_t slot)

    void prefetch(const void* p)
    int popcount(uint64_t bits)
    int lowest_bit(uint64_t bits)
    const char* VARIANTS  # the instruction sets of this architecture, slowest first
    int agglo_level()  # the last of them that this processor has

    int64_t atomic_get(int64_t* p)
    int64_t atomic_swap(int64_t* p, int64_t x)  # returns the old value
    int64_t atomic_add(int64_t* p, int64_t x)  # returns the old value
    bint atomic_swap_if(int64_t* p, int64_t old, int64_t x)
    void spin()
    void yield_core()


cdef inline void transpose(const double* rows, idx stride, double* image,
                           idx image_stride) noexcept nogil:
    """Copy a square of LANES rows, transposed."""
    cdef vec tile[LANES]
    cdef vec even
    cdef int k, run, stage
    for k in range(LANES):
        tile[k] = load(rows + k * stride)
    for stage in range(lowest_bit(LANES)):
        run = 1 << stage
        for k in range(LANES):
            if not k & run:
                even = runs_of(tile[k], tile[k + run], run, False)
                tile[k + run], tile[k] = runs_of(tile[k], tile[k + run], run, True), even
    for k in range(LANES):
        store(image + k * image_stride, tile[k])


cdef inline void prefetch_row(const double* row, idx count) noexcept nogil:
    """All of a short row. The hardware follows on from the start of a long one."""
    cdef idx line
    for line in range(min(ceil_div(count, 8), 8)):
        prefetch(row + 8 * line)
    prefetch(row + min(count - 1, 64))


cdef inline idx ceil_div(idx count, idx unit) noexcept nogil:
    return (count + unit - 1) // unit


cdef inline idx round_up(idx count, idx unit) noexcept nogil:
    return ceil_div(count, unit) * unit


cdef inline Slots slice_of(Slots slots, idx start, idx stop) noexcept nogil:
    start = min(start, slots.count)
    return Slots(slots.ids + start, min(stop, slots.count) - start)
