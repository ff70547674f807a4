"""What a worker may use of its machine."""

import os
from pathlib import Path

from emberboost.jit import usable_cores
from emberboost.params import Settings
from emberboost.training import Resources

_LIMIT_FILES = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_SHARE_FOR_ROWS = 0.6  # The rest is for the interpreter, compiled kernels, histograms and the batch in flight.


def machine_memory() -> int:
    """Bytes of physical memory, or the container's limit if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in map(Path, _LIMIT_FILES):
        if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return min(limits)


def resources_for(
    settings: Settings,
    cores: int | None = None,
    memory: int | None = None,
    spill_dir: str | None = None,
    gpu: int | None = None,
) -> Resources:
    """The user's settings, or else the `cores` and `memory` that the cluster gave this worker, or else the machine."""
    n_threads = usable_cores() if settings.n_jobs == -1 else settings.n_jobs or cores or usable_cores()
    budget = settings.memory_budget or _SHARE_FOR_ROWS * (memory or machine_memory())
    return Resources(n_threads, int(budget), spill_dir, gpu)


def gpu_in_turn(device: str, place_on_host: int) -> int | None:
    """Where nothing assigns GPUs, a host's workers take those that they see in turn. None if `device` settles it."""
    if device != "cuda" or place_on_host == 0:
        return None
    try:
        import cupy

        return place_on_host % max(1, cupy.cuda.runtime.getDeviceCount())
    except (ImportError, RuntimeError):
        return None  # Training meets the same error, and can tell the other workers of it.
