# Every pair of blocks once, on all threads. A block plays at most once a turn, so no two threads
# write to the same point's results.

from core.threads cimport Task, Work

ctypedef void (*Play)(void* owner, const void* arguments, Span a, Span b, int thread) noexcept nogil

cdef struct Game:
    Play play
    void* owner
    const void* arguments

cdef struct Turn:
    idx number, n, blocks, block_size


cdef int round_robin(Job job, Game game, idx n, idx largest, double cost_a_pair) except -1 nogil:
    """Play blocks a <= b of n points. Each meets itself first, for tight bounds on sorted data."""
    # An odd number of blocks, that gives every thread as many matches.
    cdef idx number, blocks = ceil_div(n, largest)
    blocks = blocks | 1 if job.workers == 1 else round_up(blocks, 2 * job.workers) + 1
    cdef Turn turn = Turn(0, n, blocks, round_up(ceil_div(n, blocks), 2 * LANES))
    for number in range(-1, blocks):
        turn.number = number
        job.each(Task(<Work>play_match, &game, &turn), blocks if number < 0 else blocks // 2,
                 <idx>(cost_a_pair * turn.block_size * turn.block_size))
        job.advance((number + 1.0) / blocks)
    return 0


cdef void play_match(const Game* game, const Turn* turn, idx match, int thread) noexcept nogil:
    cdef idx a = match, b = match, size = turn.block_size
    if turn.number >= 0:
        a = (turn.number + match + 1) % turn.blocks
        b = (turn.number + turn.blocks - match - 1) % turn.blocks
    a, b = min(min(a, b) * size, turn.n), min(max(a, b) * size, turn.n)
    game.play(game.owner, game.arguments, Span(a, min(a + size, turn.n)),
              Span(b, min(b + size, turn.n)), thread)
