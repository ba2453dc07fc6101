# Bitsets with few bits, such as fingerprints, as lists of those bits. Some points are marked in a
# table that has a line for each feature, and a byte of it for each point. Adding up the lines in
# another point's list then counts the bits that it shares with all those at once.
#
# Few columns are marked, and stay so for the next rows. Against many, the rows are marked.

from libc.stdint cimport uint16_t
from libc.string cimport memcmp

from core.tuning cimport BATCH, LISTED_BITS_PER_WORD
from distances.sums cimport Tile

cdef enum:
    MOST_IN_A_BYTE = 255
    MOST_LISTED_WORDS = 1023  # so that 16 bits number the features, and one more for padding
    LISTED_TOGETHER = 8  # lists are padded to this, which makes their lengths easier to predict
    IN_A_TABLE = 8 * LANES  # columns, where a line is a vector; for rows it is one word
    MARKED_COLUMNS = 64  # a batch of clusters, or a run of a sweep: their tables stay in L2
    TABLES = MARKED_COLUMNS // IN_A_TABLE

cdef struct Marked:
    uint64_t* table
    idx count
    slot_t columns[IN_A_TABLE]
    double sizes[IN_A_TABLE]

cdef struct Marks:  # one thread's
    uint64_t* of_rows  # all 0 between requests
    Marked of_columns[TABLES]


@cython.final
cdef class BitLists:
    cdef const double* sizes  # by point: its count of bits
    cdef idx* starts  # by point
    cdef uint16_t* features
    cdef idx padding  # a feature that no point has, and with which each list ends
    cdef Marks* marks  # by thread
    cdef idx fewest_rows  # in a request, for which this is faster than reading every word

    cdef inline bint serves(self, const slot_t* rows, idx count) noexcept nogil:
        cdef idx r
        for r in range(count):
            if self.sizes[rows[r]] > MOST_IN_A_BYTE:
                return False
        return self.fewest_rows <= count <= BATCH

    cdef inline void prefetch(self, idx point) noexcept nogil:
        prefetch(self.features + self.starts[point])
        prefetch(self.features + self.starts[point + 1] - 1)

    cdef inline void mark(self, idx point, uint64_t* table, int words, uint64_t bit) noexcept nogil:
        """Set the bit in the point's lines, which have so many words; or if it is 0, clear them."""
        cdef const uint16_t* listed = self.features + self.starts[point]
        cdef idx k
        while True:
            for k in range(LISTED_TOGETHER):
                table[listed[k] * words] = (table[listed[k] * words] | bit) if bit else 0
            if listed[LISTED_TOGETHER - 1] == self.padding:
                break
            listed += LISTED_TOGETHER
        table[self.padding * words] = 0

    cdef inline void count_marks(self, idx point, const uint64_t* table, int words,
                                 uint64_t* counts) noexcept nogil:
        """The sum of the point's lines, which have one word or a vector of them."""
        cdef const uint16_t* listed = self.features + self.starts[point]
        cdef vec sums = splat(0)
        cdef uint64_t word = 0
        cdef int k
        while True:
            for k in range(LISTED_TOGETHER):
                if words == 1:
                    word += table[listed[k]]
                else:
                    sums = add_words(sums, table + <idx>listed[k] * words)
            if listed[LISTED_TOGETHER - 1] == self.padding:
                break
            listed += LISTED_TOGETHER
        if words == 1:
            counts[0] = word
        else:
            store(<double*>counts, sums)

    cdef inline vec distances(self, Formula formula, const Tile* tile, vec both, double size,
                              const double* sizes) noexcept nogil:
        return between_sets(formula, both, splat(size) - both, load(sizes) - both, splat(tile.p),
                            tile.ceiling)

    cdef void mark_columns(self, Marked* marked, Slots columns) noexcept nogil:
        """In the places from which load_bytes() takes them in order."""
        cdef idx k
        for k in range(marked.count):
            self.mark(marked.columns[k], marked.table + k % LANES, LANES, 0)
        for k in range(columns.count):
            marked.columns[k], marked.sizes[k] = columns.ids[k], self.sizes[columns.ids[k]]
            self.mark(columns.ids[k], marked.table + k % LANES, LANES, 1ULL << k // LANES * 8)
        marked.count = columns.count

    cdef inline void fill_group(self, Formula formula, const Tile* tile, Slots rows, Slots columns,
                                Marked* marked, double* out, idx stride) noexcept nogil:
        cdef uint64_t counts[BATCH * LANES]
        cdef idx r, k
        if columns.count != marked.count or memcmp(columns.ids, marked.columns,
                                                   columns.count * sizeof(slot_t)):
            self.mark_columns(marked, columns)
        for r in range(rows.count):
            self.count_marks(rows.ids[r], marked.table, LANES, counts + r * LANES)
        for k in range(ceil_div(columns.count, LANES)):
            for r in range(rows.count):
                store(out + r * stride + k * LANES, self.distances(
                    formula, tile, load_bytes(counts + r * LANES, k), self.sizes[rows.ids[r]],
                    marked.sizes + k * LANES))

    cdef inline void fill_many(self, Formula formula, const Tile* tile, Slots rows, Slots columns,
                               uint64_t* table, double* out, idx stride) noexcept nogil:
        cdef uint64_t counts[LANES]
        cdef double sizes[LANES]
        cdef idx r, k, point, start = 0
        for r in range(rows.count):
            self.mark(rows.ids[r], table, 1, 1ULL << 8 * r)
        while start < columns.count:
            for k in range(LANES):
                point = columns.ids[min(start + k, columns.count - 1)]
                self.count_marks(point, table, 1, counts + k)
                sizes[k] = self.sizes[point]
            for r in range(rows.count):
                store(out + r * stride + start, self.distances(
                    formula, tile, load_bytes(counts, r), self.sizes[rows.ids[r]], sizes))
            start += LANES
        for r in range(rows.count):
            self.mark(rows.ids[r], table, 1, 0)

    cdef inline void fill_as(self, Formula formula, const Tile* tile, Slots rows, Slots columns,
                             Marks* marks, double* out, idx stride) noexcept nogil:
        cdef idx k
        if columns.count > MARKED_COLUMNS or rows.count == 1:
            self.fill_many(formula, tile, rows, columns, marks.of_rows, out, stride)
        else:
            for k in range(ceil_div(columns.count, IN_A_TABLE)):
                self.fill_group(formula, tile, rows,
                                slice_of(columns, k * IN_A_TABLE, (k + 1) * IN_A_TABLE),
                                marks.of_columns + k, out + k * IN_A_TABLE, stride)

    cdef void fill(self, Formula formula, Tile tile, Slots rows, Slots columns, double* out,
                   idx stride, int thread) noexcept nogil:
        if formula == JACCARD:
            self.fill_as(JACCARD, &tile, rows, columns, self.marks + thread, out, stride)
        else:
            self.fill_as(formula, &tile, rows, columns, self.marks + thread, out, stride)


cdef BitLists new_bit_lists(Job job, const uint64_t* words, idx n, idx width, const double* sizes):
    """None unless they would be faster for some request."""
    cdef BitLists lists = BitLists.__new__(BitLists)
    cdef idx i, k, at, total = 0
    cdef uint64_t word
    for i in range(n):
        total += round_up(<idx>sizes[i] + 1, LISTED_TOGETHER)
    lists.fewest_rows = ceil_div(total, LISTED_BITS_PER_WORD * n * width)
    if lists.fewest_rows > BATCH or width > MOST_LISTED_WORDS:
        return None
    lists.sizes, lists.padding = sizes, 64 * width
    lists.marks = <Marks*>job.doubles(job.workers * sizeof(Marks) // sizeof(double), 0)
    for k in range(job.workers):
        lists.marks[k].of_rows = <uint64_t*>job.doubles(lists.padding + 1, 0)
        for i in range(TABLES):
            lists.marks[k].of_columns[i].table = <uint64_t*>job.doubles(
                (lists.padding + 1) * LANES, 0)
    lists.starts = <idx*>job.take(n + 1, sizeof(idx))
    lists.features, at = <uint16_t*>job.take(total, sizeof(uint16_t)), 0
    lists.starts[0] = 0
    with nogil:
        for i in range(n):
            for k in range(width):
                word = words[i * width + k]
                while word:
                    lists.features[at], at = 64 * k + lowest_bit(word), at + 1
                    word &= word - 1
            lists.starts[i + 1] = round_up(at + 1, LISTED_TOGETHER)
            while at < lists.starts[i + 1]:
                lists.features[at], at = lists.padding, at + 1
            job.tick(10 * width)
    return lists
