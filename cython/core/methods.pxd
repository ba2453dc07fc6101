# The seven methods, and their Lance-Williams updates in SciPy's order of operations.

from core.vector cimport *

cdef enum Method:
    SINGLE
    COMPLETE
    AVERAGE
    WEIGHTED
    WARD
    CENTROID
    MEDIAN


cdef inline bint is_geometric(Method method) noexcept nogil:
    """Whether the update works on squares, and involves the merged pair's own distance."""
    return method >= WARD


cdef inline bint is_reducible(Method method) noexcept nogil:
    """Whether a union is never nearer to a third cluster than both of its parts were."""
    return method < CENTROID


cdef inline vec safe_root(vec square) noexcept nogil:
    """It can be below 0 if the pair that merges is not the closest, as on a graph."""
    return vsqrt(vmax(splat(0), square))


cdef inline vec updated(Method method, vec a, vec b, vec c, vec nx, vec ny, vec ni) noexcept nogil:
    """d(x + y, i), from a = d(x, i), b = d(y, i), c = d(x, y) and the masses, for slots x < y."""
    cdef vec t
    if method == SINGLE:
        return vmin(a, b)
    if method == COMPLETE:
        return vmax(a, b)
    if method == AVERAGE:
        return (nx * a + ny * b) / (nx + ny)
    if method == WEIGHTED:
        return splat(0.5) * (a + b)
    if method == WARD:
        t = splat(1) / (nx + ny + ni)
        return safe_root((ni + nx) * t * a * a + (ni + ny) * t * b * b - ni * t * c * c)
    if method == CENTROID:
        return safe_root((nx * a * a + ny * b * b - nx * ny * c * c / (nx + ny)) / (nx + ny))
    return safe_root(splat(0.5) * (a * a + b * b) - splat(0.25) * c * c)


cdef inline double updated_one(Method method, double a, double b, double c,
                               double nx, double ny, double ni) noexcept nogil:
    return first_lane(
        updated(method, splat(a), splat(b), splat(c), splat(nx), splat(ny), splat(ni)))


cdef struct Fold:  # a merge, as it changes the row of any third cluster
    slot_t dying, kept  # columns
    double height, dying_mass, kept_mass


cdef inline void fold_row(Method method, double* row, const Fold* folds, idx count,
                          double mass) noexcept nogil:
    cdef const Fold* fold
    cdef idx k
    for k in range(count):
        fold = folds + k
        row[fold.kept] = updated_one(method, row[fold.dying], row[fold.kept], fold.height,
                                     fold.dying_mass, fold.kept_mass, mass)


cdef struct Update:  # row = updated(other, row), for the columns from `start` to `end`
    double* row
    const double* other
    const double* masses
    const double* slots  # negative for dead columns, which hold any bits; NULL if all hold numbers
    double height, other_mass, mass
    idx start, end


cdef inline void update_with(Method method, Update update) noexcept nogil:
    cdef vec c = splat(update.height), nx = splat(update.other_mass), ny = splat(update.mass), a, b
    cdef idx k = update.start
    while k < update.end:
        a, b = load(update.other + k), load(update.row + k)
        if update.slots:  # subnormal numbers would be slow
            a = where_less(splat(-1), load(update.slots + k), a, splat(0))
            b = where_less(splat(-1), load(update.slots + k), b, splat(0))
        store(update.row + k, updated(method, a, b, c, nx, ny, load(update.masses + k)))
        k += LANES


cdef inline void update_row(Method method, Update update) noexcept nogil:
    """Each method gets a loop of its own, from which the compiler lifts the constant terms."""
    if method == AVERAGE:
        update_with(AVERAGE, update)
    elif method == WARD:
        update_with(WARD, update)
    elif method == CENTROID:
        update_with(CENTROID, update)
    elif method == MEDIAN:
        update_with(MEDIAN, update)
    else:
        update_with(method, update)
