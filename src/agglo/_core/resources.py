"""The cores, memory and progress reports of one call."""

import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
lazy from concurrent.futures import ThreadPoolExecutor

lazy import joblib
lazy import psutil
lazy from tqdm.auto import tqdm

Progress = bool | Callable[[int, int], object]
Report = Callable[[float], object]

# Rough nanoseconds of work below which a second thread does not repay its start.
_COST_FOR_THREADS = 1_500_000
# Asking the system for its free memory takes longer than a job this small.
_UNCHECKED_BYTES = 32 << 20
_OVERRIDE = "AGGLO_AVAILABLE_MEMORY"
_SILENCE = nullcontext()
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
# By controller, which v2 leaves empty: the files of the limit and the usage, and the prefix of the
# statistics that count the groups below, as the usage does.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def thread_count(workers: int | None, cost: float) -> int:
    """How many threads a job of about `cost` nanoseconds runs on."""
    if workers is not None:
        try:
            workers = operator.index(workers)
        except TypeError:
            raise TypeError(f"`workers` must be an integer or None, not {workers!r}.") from None
        if workers < 1 and workers != -1:
            raise ValueError(f"`workers` must be positive, -1 or None, not {workers}.")
    if cost < _COST_FOR_THREADS:
        return 1
    if workers is None or workers == -1:
        workers = usable_cores()
    return min(workers, 1 + int(cost // _COST_FOR_THREADS), 256)


def usable_cores() -> int:
    """The cores that affinity, the container's quota and OMP_NUM_THREADS allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores: int = joblib.cpu_count()
    return min(cores, int(asked)) if asked.isdecimal() and int(asked) else cores


def available_memory() -> int:
    """The bytes that can be allocated without swapping or being killed."""
    # psutil reports the host's memory, but a container or batch job dies at its own limit.
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    """The bytes left under each limit, from this process's own group up to the root."""
    own = {}
    with suppress(OSError):  # not Linux
        for line in os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            own.update(dict.fromkeys(controllers.split(","), path))
    for controller, (limit, usage, prefix) in _CGROUP_FILES.items():
        mount, names = _CGROUP_ROOT / controller, PurePosixPath(own.get(controller, "/")).parts[1:]
        # A container may see the host's path, but have only a lower part of the tree mounted.
        while names and not os.path.isdir(mount.joinpath(*names)):
            names = names[1:]
        for depth in range(len(names) + 1):
            group = mount.joinpath(*names[:depth])
            with suppress(OSError, ValueError):  # no memory controller, or a limit of "max"
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                cache = (counts.get(f"{prefix}{kind}_file", 0) for kind in ("inactive", "active"))
                yield max(0, room + sum(map(int, cache)))


def has_memory(needed: int) -> bool:
    return needed <= _UNCHECKED_BYTES or needed <= usable_memory()


def usable_memory() -> float:
    stated = _stated_memory()
    return available_memory() if stated is None else stated


def require_memory(needed: int, task: str, advice: str = "") -> None:
    """Raise MemoryError now, rather than be killed halfway through `task`."""
    if has_memory(needed):
        return
    stated, available = _stated_memory(), usable_memory()
    override = (
        f"If more can be used, as with swap, set the environment variable {_OVERRIDE} to that "
        "many bytes, or to inf."
        if stated is None
        else f"That figure is from the environment variable {_OVERRIDE}."
    )
    shortage = (
        f"{task} needs up to {in_bytes(needed)}, but only {in_bytes(available)} are available."
    )
    raise MemoryError(" ".join(filter(None, [shortage, advice, override])))


def _stated_memory() -> float | None:
    """The user's figure, for systems that can give more than they report: swap, ZFS, macOS."""
    if not (text := os.environ.get(_OVERRIDE)):
        return None
    with suppress(ValueError):
        if (stated := float(text)) >= 0:
            return stated
    raise ValueError(
        f"The environment variable {_OVERRIDE} must be a number of bytes, such as 64e9, or inf, "
        f"not {text!r}."
    )


def in_bytes(count: float) -> str:
    return f"{int(count):,} bytes ({count / 2**30:.1f} GiB)"


def reporting(progress: Progress, total: int, unit: str) -> AbstractContextManager[Report | None]:
    """Turn the user's `progress` into a callback for a Job, and report the end."""
    return _reporting(progress, total, unit) if callable(progress) or progress else _SILENCE


@contextmanager
def _reporting(progress: Progress, total: int, unit: str) -> Iterator[Report | None]:
    if callable(progress):
        done = 0

        def report(share: float) -> None:
            nonlocal done
            done = max(done, int(share * total))  # a second attempt starts again from 0
            progress(done, total)

        report(0)
        yield report
        report(1)
    else:
        with (
            tqdm(total=total, unit=unit) as bar,
            reporting(lambda done, _: bar.update(done - bar.n), total, unit) as update,
        ):
            yield update


def interruptibly[T](work: Callable[[], T]) -> T:
    """Wait for long calls into BLAS, which Ctrl-C cannot stop, but can leave to end unheeded."""
    pool = ThreadPoolExecutor(1)
    try:
        result = pool.submit(work)
    except RuntimeError:
        raise MemoryError("The system refused to start a thread.") from None
    finally:
        pool.shutdown(wait=False)
    return result.result()


def stack_level() -> int:
    """The `stacklevel` at which a warning from the calling function points at the user's code."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("agglo."):
        frame, level = frame.f_back, level + 1
    return level
