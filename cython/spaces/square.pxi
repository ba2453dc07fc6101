# A plain square matrix, for so few points that it stays in the cache and columns are cheap to
# write. Only for SciPy's ties. The diagonal holds infinity.

cdef enum:
    MOST_POINTS_FOR_SQUARE = 360  # a megabyte


@cython.final
cdef class Mirror(Sweep):
    cdef double* matrix
    cdef idx stride

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        cdef double* along = self.matrix + row * self.stride + first
        cdef double* down = self.matrix + first * self.stride + row
        cdef idx k, stride = self.stride
        for k in range(count):
            along[k] = down[k * stride] = distances[k]


@cython.final
cdef class Square(Space):
    cdef double* matrix
    cdef double* sizes
    cdef double* bounds
    cdef double* veil  # by slot: infinity if dead, else minus infinity
    cdef slot_t* alive  # in any order
    cdef slot_t* place  # in `alive`
    cdef idx stride, width

    cdef inline vec read(self, const double* row, idx k) noexcept nogil:
        return vmax(load(row + k), load(self.veil + k))

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        cdef const double* row = self.matrix + x * self.stride
        cdef idx k, first = floor + 1 & -LANES
        cdef unsigned lanes, wanted = ~0U << (floor + 1 - first)
        cdef vec low = keep_lanes(wanted, self.read(row, first)), other = low
        k = first + LANES
        while k < self.width:  # a row is padded, so that the last load may pass `width`
            low, other = vmin(self.read(row, k), low), vmin(self.read(row, k + LANES), other)
            k += 2 * LANES
        cdef double least = least_lane(vmin(low, other))
        if predecessor != NOBODY and row[predecessor] == least:
            found[0] = Item(least, predecessor)
            return 0
        lanes = lanes_upto(self.read(row, first), splat(least)) & wanted
        while not lanes:
            first += LANES
            lanes = lanes_upto(self.read(row, first), splat(least))
        found[0] = Item(least, first + lowest_bit(lanes))
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef double* matrix = self.matrix
        cdef double* row = matrix + y * self.stride
        cdef const double* other = matrix + x * self.stride
        cdef const double* sizes = self.sizes
        cdef const slot_t* alive = self.alive
        cdef vec c = splat(height), nx = splat(sizes[x]), ny = splat(sizes[y])
        cdef Method method = self.method
        cdef idx k, stride = self.stride, live = self.forest.live() - 1
        for k in range(self.width // LANES):
            store(row + k * LANES, updated(method, load(other + k * LANES), load(row + k * LANES),
                                           c, nx, ny, load(sizes + k * LANES)))
        self.alive[self.place[x]], self.place[alive[live]] = alive[live], self.place[x]
        for k in range(live):
            matrix[alive[k] * stride + y] = row[alive[k]]
        self.sizes[y] += sizes[x]
        self.veil[x] = INFINITY
        self.forest.join(x, y, height)
        self.saw_negative |= height < 0
        for k in range(live if self.saw_negative else 0):
            refuse_nan_height(row[alive[k]])
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.matrix[x * self.stride + y]

    cdef void watch(self, idx z, double bound) noexcept nogil:
        self.bounds[z] = bound

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        cdef const double* row = self.matrix + y * self.stride
        cdef idx z, k = 0, count = 0
        cdef unsigned below
        while k < y:
            below = lanes_upto(load(self.bounds + k), self.read(row, k)) ^ (1 << LANES) - 1
            while below:
                z = k + lowest_bit(below)
                below &= below - 1
                found[count] = Item(row[z], z)
                count += z < y
            k += LANES
        return count


cdef Square new_square(Distances source, Forest forest, Referee referee, Method method):
    cdef Square square = Square.__new__(Square)
    cdef Mirror mirror = Mirror.__new__(Mirror)
    cdef Job job = source.job
    cdef idx k, n = source.n, stride = round_up(n, 16) + 8
    square.attach(forest, referee, method, 0)
    square.width, square.stride, mirror.stride = round_up(n, LANES), stride, stride
    square.sizes, square.bounds = job.doubles(stride, 1), job.doubles(stride, -INFINITY)
    square.veil = job.doubles(stride, INFINITY)
    square.alive, square.place = job.slots(n, 0, 1), job.slots(n, 0, 1)
    square.matrix = mirror.matrix = <double*>job.take(n * stride, sizeof(double))
    for k in range(n):
        store(square.matrix + k * stride + square.width - LANES, splat(0))  # not subnormal
        square.veil[k], square.matrix[k * stride + k] = -INFINITY, INFINITY
    mirror.each_pair(source)
    return square
