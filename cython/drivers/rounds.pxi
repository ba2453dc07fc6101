# Rounds of reciprocal nearest neighbours, for reducible methods under canonical ties (Bruynooghe
# 1977; Sumengen et al. 2021, arXiv:2105.11653). A round's searches are independent.
#
# A round costs what changed, not n: only a union, or a cluster whose neighbour merged, searches
# again. The latter sleeps until another points at it or the merges have earned its search, since
# otherwise a hub with many followers would wake them all in every round.

from core.sorting cimport Item
from core.tuning cimport WAKINGS_PER_MERGE

cdef enum:
    ASLEEP = -2  # in place of a neighbour
    SEARCHING = -3

cdef struct Pointer:
    double distance
    slot_t neighbour
    slot_t first_follower, next_follower  # those who point at this slot, as a linked list
    bint queued  # whether it is in `sleepers`


@cython.final
cdef class Rounds:
    cdef Index index
    cdef Pointer* pointers
    cdef slot_t* next_round
    cdef slot_t* sleepers  # a ring, longest asleep first; some have been woken since
    cdef idx n, next_count, first_sleeper, sleeper_count, credit

    cdef inline void wake(self, idx slot) noexcept nogil:
        self.pointers[slot].neighbour, self.next_round[self.next_count] = SEARCHING, slot
        self.next_count += 1

    cdef inline void prefetch(self, idx slot) noexcept nogil:
        self.index.prefetch(slot)
        prefetch(self.index.forest.clusters + slot)

    cdef inline void release_followers(self, idx slot, idx partner) noexcept nogil:
        cdef idx follower = self.pointers[slot].first_follower
        self.pointers[slot].first_follower = NOBODY
        while follower != NOBODY:
            self.pointers[follower].neighbour = ASLEEP
            if follower != partner and not self.pointers[follower].queued:
                self.pointers[follower].queued = True
                self.sleepers[(self.first_sleeper + self.sleeper_count) % self.n] = follower
                self.sleeper_count += 1
            follower = self.pointers[follower].next_follower

    cdef inline int merge_with_neighbour(self, idx x) except -1 nogil:
        cdef idx y = self.pointers[x].neighbour
        self.release_followers(x, y)
        self.release_followers(y, x)
        self.pointers[min(x, y)].neighbour = NOBODY
        self.wake(max(x, y))
        self.credit += WAKINGS_PER_MERGE
        self.index.merge(min(x, y), max(x, y), self.pointers[x].distance)
        return self.index.forest.tick(100)

    cdef void wake_sleepers(self) noexcept nogil:
        cdef idx slot
        while self.sleeper_count and self.credit > 0:
            slot = self.sleepers[self.first_sleeper]
            self.first_sleeper = (self.first_sleeper + 1) % self.n
            self.sleeper_count -= 1
            self.pointers[slot].queued = False
            if self.pointers[slot].neighbour == ASLEEP:
                self.wake(slot)
                self.credit -= 1

    cdef int follow_pointers(self) except -1 nogil:
        """When nobody searches, they lead to a sleeper, who must; or a ladder of near-ties leads
        them in a circle, on which any pair may merge."""
        cdef idx x = self.n - 1, ahead = x, steps = 0
        while steps == 0 or steps % 2 or x != ahead:
            if self.pointers[ahead].neighbour == ASLEEP:
                self.wake(ahead)
                return 0
            ahead, steps = self.pointers[ahead].neighbour, steps + 1
            if steps % 2 == 0:
                x = self.pointers[x].neighbour
        cdef idx y = self.pointers[x].neighbour
        cdef slot_t* link = &self.pointers[self.pointers[y].neighbour].first_follower
        while link[0] != y:
            link = &self.pointers[link[0]].next_follower
        link[0] = self.pointers[y].next_follower
        return self.merge_with_neighbour(x)


cdef int run_rounds(Index index) except -1:
    cdef Rounds rounds = Rounds.__new__(Rounds)
    cdef idx k, x, y, count, n = index.forest.n
    cdef Pointer* pointers = <Pointer*>index.job.take(n, sizeof(Pointer))
    cdef Item* found = <Item*>index.job.take(n, sizeof(Item))
    cdef slot_t* searching = <slot_t*>index.job.take(n, sizeof(slot_t))
    rounds.index, rounds.pointers, rounds.n = index, pointers, n
    rounds.next_round = <slot_t*>index.job.take(n, sizeof(slot_t))
    rounds.sleepers = <slot_t*>index.job.take(n, sizeof(slot_t))
    index.forest.order = UNSORTED
    with nogil:
        for x in range(n):
            pointers[x] = Pointer(0, NOBODY, NOBODY, NOBODY, False)
            if index.forest.is_live(x):
                rounds.wake(x)
        while not index.forest.is_done():
            searching, rounds.next_round = rounds.next_round, searching
            count, rounds.next_count = rounds.next_count, 0
            index.nearest_of_all(searching, count, found)
            for k in range(count):
                if k + 16 < count:
                    prefetch(&pointers[searching[k + 16]])
                    prefetch(&pointers[found[k + 16].index])
                x, y = searching[k], found[k].index
                pointers[x].distance, pointers[x].neighbour = found[k].key, y
                pointers[x].next_follower = pointers[y].first_follower
                pointers[y].first_follower = x
                index.job.tick(10)
            for k in range(count):
                if k + 32 < count:
                    prefetch(&pointers[searching[k + 32]])
                    prefetch(&pointers[found[k + 32].index])
                    if pointers[found[k + 16].index].neighbour == searching[k + 16]:
                        rounds.prefetch(searching[k + 16])
                        rounds.prefetch(found[k + 16].index)
                y = pointers[searching[k]].neighbour
                if y >= 0 and pointers[y].neighbour == searching[k]:
                    rounds.merge_with_neighbour(searching[k])
            for k in range(count):
                if k + 16 < count:
                    prefetch(&pointers[searching[k + 16]])
                    prefetch(&pointers[found[k + 16].index])
                y = pointers[searching[k]].neighbour
                if y >= 0 and pointers[y].neighbour == ASLEEP:
                    rounds.wake(y)
            rounds.wake_sleepers()
            if rounds.next_count == 0:
                rounds.follow_pointers()
    return 0
