include "prelude.pxi"
include "job.pxi"
