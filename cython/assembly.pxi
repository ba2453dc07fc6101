# The combinations of driver, space and referee that exist. agglo._plan chooses among them.

cdef Referee EXACTLY = Referee(False)
cdef double SMALLEST_HEIGHT = 2.0 ** -470  # below this, a square may have underflowed


cdef inline const slot_t* slots_of(array) except? NULL:
    """The data of a contiguous int32 array, or NULL for None."""
    return NULL if array is None else <slot_t*>address_of(array)


def row_bytes(idx n, idx features, bint square):
    """The most memory that rows_linkage() takes for n points; `features` is 0 if given."""
    cdef idx rows = (round_up(n, LANES) * square_stride(n) if square else
                     pool_doubles(n, spare_rows(n, features > 0)))
    return 8 * (rows + n * (2 * features + 32))


def rows_linkage(Distances source, str method, Referee referee, bint square, order=None,
                 labels=None):
    """Any method but single, from distance rows: all in a `square`, or else made on demand.

    Slot k is point order[k] of the source, and leaf labels[k] of Z; None means k.
    """
    return link_rows(source, METHODS[method], referee, slots_of(order), slots_of(labels), square)


cdef link_rows(Distances source, Method method, Referee referee, const slot_t* order,
               const slot_t* labels, bint square):
    cdef Forest forest = new_forest(source.job, source.n)
    cdef Space rows
    if square:
        rows = new_square(source, forest, referee, method, order)
    else:
        rows = new_rows(source, forest, referee, method, order)
    if is_reducible(method):
        run_chain(rows)
    elif referee.canonical:
        run_closest(rows, False)
    else:
        run_heap(rows)
    return linkage_matrix(forest, referee, method, labels)


def summary_linkage(Computed source, str method, Referee referee, Twins twins, labels=None,
                    double budget=INFINITY, screening=None, Remote remote=None,
                    bint hopeful=False):
    """Any method but single, in O(n d) memory.

    With `screening`, (origin, largest) as for Screen.attach(), the search is by products, and
    otherwise by boxes. `referee` gives the tolerance, which under SciPy's ties must cover all
    rounding. If replays cost more than the `budget`, it raises TieMet. So do `hopeful` centroid
    and median linkage, which do without SciPy's heap, if its choice is ever in doubt.
    `remote` takes the large searches of rounds by products.
    """
    cdef Method rule = METHODS[method]
    cdef Job job = source.job
    cdef Forest forest = new_forest(job, source.n)
    cdef bint by_members = source.metric == EUCLIDEAN and not is_geometric(rule)
    cdef bint by_heap = not (is_reducible(rule) or referee.canonical or hopeful)
    cdef bint by_rounds = is_reducible(rule) and referee.canonical and not by_members
    cdef ListScreen screen = ListScreen() if screening else None
    cdef SummarySpace space
    if screening and by_heap:
        space = WatchedProducts()
        (<WatchedProducts>space).screen = screen
    elif screening:
        space = Products()
        (<Products>space).screen = screen
    else:
        space = Members() if by_members else Boxes()
    if not referee.canonical:
        # A maximum has no rounding to replay.
        referee = EXACTLY if rule == COMPLETE else Replay(forest, source, twins, rule, referee,
                                                          budget)
    cdef idx mark = job.mark()
    space.attach(forest, referee, rule, job.workers if by_rounds else 1)
    space.summaries = Summaries(source, forest, rule)
    if by_members:
        (<Members>space).list_members(source)

    # Equal points first, in a way that suits the driver.
    if referee.canonical:
        merge_in_rank_order(space, twins)
    elif is_reducible(rule):
        space.repeats = Repeats(job, twins, source.n)
    elif by_heap:
        space.twins = twins
    else:
        merge_in_heap_order(space, twins)

    if screening:
        screen.attach(space.summaries, <double*>address_of(screening[0]), screening[1])
        screen.remote = remote
    space.build()
    if by_rounds:
        run_rounds(space)
    elif is_reducible(rule):
        run_chain(space)
    elif by_heap:
        run_heap(space)
    else:
        run_closest(space, not referee.canonical)
    job.release(mark)
    return linkage_matrix(forest, referee, rule, slots_of(labels))


def single_linkage(Frontier frontier, idx n, Referee referee, heads=None, Twins twins=None,
                   labels=None):
    """Site k of the frontier is slot heads[k] and its twins. Slot k is leaf labels[k] of Z."""
    cdef Forest forest = new_forest(frontier.job, n)
    cdef slot_t* joined = run_prim(frontier, forest, referee, slots_of(heads),
                                   NULL if twins is None else twins.next)
    return linkage_matrix(forest, referee, SINGLE, slots_of(labels), joined)


def plain_single_linkage(Distances source, Referee referee, order=None, labels=None):
    """Single linkage of few points, with `order` and `labels` as for rows_linkage()."""
    return link_plainly(source, referee, slots_of(order), slots_of(labels))


cdef link_plainly(Distances source, Referee referee, const slot_t* order, const slot_t* labels):
    cdef Forest forest = new_forest(source.job, source.n)
    cdef slot_t* joined = run_plain_prim(source, forest, referee, order)
    return linkage_matrix(forest, referee, SINGLE, labels, joined)


cpdef bint may_have_underflowed(Z) except -1:
    """Whether a height is tiny, or all are 0, so that the distances should be scaled up."""
    cdef const double* rows = <double*>address_of(Z)
    cdef idx k
    cdef bint all_zero = True
    for k in range(len(Z)):
        if 0 < fabs(rows[4 * k + 2]) < SMALLEST_HEIGHT:
            return True
        all_zero &= rows[4 * k + 2] == 0
    return all_zero
