# Orders points that have no coordinates by their distances to one another.
#
# Points are ranked by their sorted distances, lexicographically. Those still tied are compared by
# their sorted distances to each class of that ranking, and so on until no class splits: colour
# refinement (Weisfeiler and Leman 1968). A round looks only at the pieces that the round before
# split off, leaving out the largest, as in Hopcroft (1971); so all rounds together read
# O(n^2 log n) distances. Most data needs none: the start of each sorted row settles it.

from core.sorting cimport Item, scramble
from core.tuning cimport FEWEST_HELD, HELD_SHARE, MOST_HELD, RUNS, SIGNED_SHARE

cdef object Random
from random import Random


@cython.final
cdef class DistanceRanker:
    cdef Job job
    cdef Signer signer
    cdef idx n
    cdef Ranking ranking  # of the originals
    cdef slot_t* table  # for find_firsts()
    cdef slot_t* chosen  # the points to sign
    cdef uint64_t* hashes  # of the points in hand, in their order
    cdef double* keys  # a few for each chosen point
    cdef double* held  # whole signatures
    cdef idx held_entries
    # By point:
    cdef slot_t* original  # the first of its duplicates, which nothing can tell apart
    cdef slot_t* stand_in  # the first point whose signature is exactly the same
    cdef slot_t* row_of  # where its signature is; -1 between two uses
    cdef slot_t* rank
    cdef unsigned char* unsettled  # whether more of the signature might split its class

    cdef slot_t* run(self, Distances source, idx most_held) except NULL:
        cdef Job job = source.job
        cdef Sketch sketch = sketch_of(source)
        cdef Ranking* ranking = &self.ranking
        cdef idx point, n = source.n
        self.job, self.n, self.ranking, self.hashes = job, n, one_class(job, n), sketch.hashes
        self.table = <slot_t*>job.take(4 * n, sizeof(slot_t))
        self.original = <slot_t*>job.take(n, sizeof(slot_t))
        if source.masses:  # which speak first
            for point in range(n):
                self.hashes[point] ^= scramble((<uint64_t*>source.masses)[point])
        self.find_firsts(ranking.order, n, self.original)
        ranking.size = 0
        for point in range(n):
            ranking.order[ranking.size] = point
            ranking.size += self.original[point] == point
        if source.masses:
            refine(job, ranking, 0, ranking.size, Keys(source.masses, 1, NULL, NULL, 0))
        refine(job, ranking, 0, ranking.size,
               Keys(sketch.least, LEAST, NULL, NULL, RELATIVE_TOLERANCE))
        if ranking.classes == n:
            return ranking.order
        self.rank = <slot_t*>job.take(n, sizeof(slot_t))
        if ranking.classes < ranking.size:
            self.held_entries = min(max(n * n // HELD_SHARE, <idx>FEWEST_HELD), most_held)
            self.break_ties(source)
        return self.everyone_in_order()

    cdef void find_firsts(self, const slot_t* points, idx count, slot_t* firsts) noexcept nogil:
        """For each of the points, the first that has its hash."""
        cdef idx k, cell, size = 2
        while size < 2 * count:
            size *= 2
        memset(self.table, -1, size * sizeof(slot_t))
        for k in range(count):
            cell = scramble(self.hashes[k]) & (size - 1)
            while self.table[cell] >= 0 and self.hashes[self.table[cell]] != self.hashes[k]:
                cell = (cell + 1) & (size - 1)
            if self.table[cell] < 0:
                self.table[cell] = k
            firsts[points[k]] = points[self.table[cell]]

    cdef void number_classes(self) noexcept nogil:
        cdef idx k, number = -1
        for k in range(self.ranking.size):
            number += self.ranking.starts[k]
            self.rank[self.ranking.order[k]] = number
        for k in range(self.n):
            self.rank[k] = self.rank[self.original[k]]

    cdef slot_t* count_members(self) noexcept nogil:
        """The size of each class, duplicates included, in scratch memory."""
        cdef idx point
        self.number_classes()
        memset(self.table, 0, self.ranking.classes * sizeof(slot_t))
        for point in range(self.n):
            self.table[self.rank[point]] += 1
        return self.table

    cdef slot_t* everyone_in_order(self) noexcept nogil:
        cdef slot_t* ends = self.count_members()
        cdef idx k
        for k in range(1, self.ranking.classes):
            ends[k] += ends[k - 1]
        for k in range(self.n - 1, -1, -1):
            ends[self.rank[k]] -= 1
            self.ranking.order[ends[self.rank[k]]] = k
        return self.ranking.order

    cdef int break_ties(self, Distances source) except -1:
        cdef Job job = self.job
        cdef Ranking* ranking = &self.ranking
        cdef idx n = self.n, most_tied = min(ranking.size, 2 * (ranking.size - ranking.classes))
        self.signer = new_signer(source, most_tied)
        self.chosen, self.row_of = <slot_t*>job.take(n, sizeof(slot_t)), job.slots(n, -1)
        self.keys = <double*>job.take(most_tied * 2 * RUNS, sizeof(double))
        self.unsettled = <unsigned char*>job.take(n, 1)
        memset(self.unsettled, True, n)
        with nogil:
            self.split_by(FIRST_RUNS, 0, ranking.size, self.keys, 2 * RUNS)
        if ranking.classes == ranking.size:
            return 0
        most_tied = 2 * (ranking.size - ranking.classes)
        self.held = <double*>job.take(min(max(self.held_entries, 2 * n), most_tied * n),
                                      sizeof(double))
        self.stand_in = <slot_t*>job.take(n, sizeof(slot_t))
        cdef unsigned char* old_starts = <unsigned char*>job.take(n, 1)
        memset(old_starts, False, n)
        with nogil:
            self.split_by_rows()
            while ranking.classes < ranking.size and self.group_by_new_classes(old_starts):
                memcpy(old_starts, ranking.starts, ranking.size)
                memset(self.unsettled, True, n)
                self.split_by_rows()
        return 0

    cdef inline bint is_open(self, idx first, idx end) noexcept nogil:
        return end - first > 1 and self.unsettled[self.ranking.order[first]]

    cdef idx choose(self, idx first, idx stop, const slot_t* stand_in) noexcept nogil:
        """List the members of the open classes at these places, or their stand-ins, ascending."""
        cdef idx k, end, point, count = 0
        while first < stop:
            end = class_end(&self.ranking, first)
            if self.is_open(first, end):
                for k in range(first, end):
                    point = self.ranking.order[k]
                    self.row_of[stand_in[point] if stand_in else point] = 0
            first = end
        for point in range(self.n):
            self.chosen[count] = point
            count += self.row_of[point] == 0
            self.row_of[point] = -1
        return count

    cdef int split_by(self, Signature kind, idx first, idx stop, double* out,
                      idx width) except -1 nogil:
        """Split the open classes at these places."""
        cdef Ranking* ranking = &self.ranking
        cdef idx k, end, point, count = self.choose(first, stop, self.stand_in)
        cdef Keys keys = Keys(out, width, self.table, NULL, RELATIVE_TOLERANCE)
        if not count:
            return 0
        self.signer.sign(kind, self.chosen, count, out)
        for k in range(count):
            self.table[self.chosen[k]] = k
        while first < stop:
            end = class_end(ranking, first)
            if self.is_open(first, end):
                if self.stand_in:
                    for k in range(first, end):
                        point = ranking.order[k]
                        self.table[point] = self.table[self.stand_in[point]]
                refine(self.job, ranking, first, end, keys)
                for k in range(first, end):
                    point = ranking.order[k]
                    self.unsettled[point] = kind != SORTED_ROW and keys_of(&keys, point)[
                        0 if kind == DEPARTURE else width - 1] != 0
            first = end
        return 0

    cdef int split_by_rows(self) except -1 nogil:
        """Split the open classes by their sorted distances to each group of columns in turn."""
        cdef idx width = self.signer.columns.count, held = max(self.held_entries // width, 2)
        cdef idx end, size, first = 0, start = 0, waiting = 0
        cdef idx count = self.choose(0, self.ranking.size, NULL)
        if not count:
            return 0
        self.signer.sign(SORTED_HASH, self.chosen, count, self.hashes)
        self.find_firsts(self.chosen, count, self.stand_in)
        if count > held:
            self.split_large_classes(held)
        while first < self.ranking.size:
            end = class_end(&self.ranking, first)
            size = end - first if self.may_split(first, end) else 0
            if waiting + size > held:
                self.split_by(SORTED_ROW, start, first, self.held, width)
                start, waiting = first, 0
            first, waiting = end, waiting + size
        return self.split_by(SORTED_ROW, start, first, self.held, width)

    cdef bint may_split(self, idx first, idx end) noexcept nogil:
        """Settles the class if all its members have one signature."""
        cdef const slot_t* order = self.ranking.order
        cdef idx k
        if self.is_open(first, end):
            for k in range(first + 1, end):
                if self.stand_in[order[k]] != self.stand_in[order[first]]:
                    return True
        self.unsettled[order[first]] = False
        return False

    cdef int split_large_classes(self, idx held) except -1 with gil:
        """Quicksort classes whose signatures cannot be held, until they can or are equal."""
        cdef idx first, end, pivot
        cdef list waiting = self.spans(0, self.ranking.size, held)
        pivots = Random(0) if waiting else None  # any fixed place is the worst for some lattice
        self.signer.pivot = self.held
        while waiting:
            first, end = waiting.pop()
            if not self.is_open(first, end):
                continue
            pivot = first + int(pivots.random() * (end - first))
            if self.may_split(first, end):
                with nogil:
                    self.signer.sign(SORTED_ROW, self.ranking.order + pivot, 1, self.held)
                    self.split_by(DEPARTURE, first, end, self.keys, 2)
                waiting += self.spans(first, end, held)
        return 0

    cdef list spans(self, idx first, idx stop, idx longer_than):
        cdef list spans = []
        cdef idx end
        while first < stop:
            end = class_end(&self.ranking, first)
            if end - first > longer_than:
                spans.append((first, end))
            first = end
        return spans

    cdef idx group_by_new_classes(self, const unsigned char* old_starts) except -1 nogil:
        """Make groups of columns of the pieces into which classes split, by size and then rank.

        The largest piece of each is left out: distances to it follow from those to the others.
        Returns the number of groups.
        """
        cdef slot_t* sizes = self.count_members()
        cdef slot_t* next_position = sizes + self.n  # by rank; -1 if left out
        cdef Item* pieces = self.ranking.items
        cdef slot_t* columns = self.signer.columns.ids
        cdef idx k, rank, largest = 0, groups = 0, count = 0
        memset(next_position, -1, self.ranking.classes * sizeof(slot_t))
        for k in range(1, self.ranking.size):
            rank = self.rank[self.ranking.order[k]]
            if old_starts[k]:
                largest = rank
            elif self.ranking.starts[k]:
                if sizes[rank] > sizes[largest]:
                    rank, largest = largest, rank
                pieces[groups] = Item(sizes[rank], rank)
                groups += 1
        if not groups:
            return 0
        sort_items(self.job, pieces, groups)
        for k in range(groups):
            next_position[pieces[k].index] = count
            count += sizes[pieces[k].index]
            self.signer.group_ends[k] = count
        count = 0
        for k in range(self.n):
            if next_position[self.rank[k]] >= 0:
                columns[count], self.signer.position[count] = k, next_position[self.rank[k]]
                next_position[self.rank[k]] += 1
                count += 1
        self.signer.columns, self.signer.groups = ascending(columns, count), groups
        self.job.tick(10 * self.n)
        return groups


def rank_by_distances(Distances source, idx most_held=MOST_HELD):
    """The points from the lowest rank to the highest; those that stay tied, in input order."""
    cdef idx mark = source.job.mark()
    order = copy_out(DistanceRanker().run(source, most_held), source.n, "i4")
    source.job.release(mark)
    return order


def ranking_bytes(idx n):
    """The most that rank_by_distances() takes."""
    return 8 * (min(n * n // HELD_SHARE, <idx>MOST_HELD) + n * n // SIGNED_SHARE + 64 * n)
