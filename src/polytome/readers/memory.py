"""How much memory the columns of a fit may take."""

import re
from contextlib import suppress
from numbers import Real
from pathlib import Path

from polytome.errors import OptionError

ALWAYS_FITS = 16_000_000
"""Below this many bytes it is not worth asking the system what is free."""

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_PREFIXES = ("", "k", "m", "g", "t")
_COPIES = 2
"""A fit in memory holds its columns as they were read, and again encoded."""
# Per version of Linux's control groups: the folder, the limit, the use, and the part of the use that can be dropped.
_GROUPS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def stated_bytes(memory: str | int) -> int:
    """The option `memory`, in bytes."""
    size = 0.0
    if isinstance(memory, str) and (match := _SIZE.fullmatch(memory.strip())):
        number, prefix, binary = match.groups("")
        size = float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix.lower())
    elif isinstance(memory, Real) and not isinstance(memory, bool):
        size = float(memory)
    if not size >= 1:
        raise OptionError(
            f"memory={memory!r} is not a size. Give a number of bytes, or text such as '256MB' or '4GB'.", "memory"
        )
    return int(min(size, 2.0**62))


def budget_for(needed: float, memory: str | int | None) -> int:
    """The bytes allowed to data that need this many: `memory`, or else their share of half of what is free."""
    if memory is not None:
        return stated_bytes(memory)
    return ALWAYS_FITS if needed <= ALWAYS_FITS else max(free_memory() // 2 // _COPIES, ALWAYS_FITS)


def in_words(size: float) -> str:
    power = min(max(len(str(int(size))) - 1, 0) // 3, 4)
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def free_memory(root: Path = Path("/")) -> int:
    """What the machine has free, or what a container or a batch job's limit leaves, if that is less."""
    import psutil

    return min([psutil.virtual_memory().available, *_free_in_groups(root)])


def _free_in_groups(root: Path) -> list[int]:
    """What each of Linux's control groups leaves, of which psutil knows nothing."""
    free = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller not in _GROUPS:
                continue
            mount, limit, use, cache = _GROUPS[controller]
            own = Path(group.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / mount / level for level in (own, *own.parents)):
                with suppress(OSError, ValueError, KeyError):
                    used = int((folder / use).read_text()) - _counters(folder / "memory.stat")[cache]
                    free.append(int((folder / limit).read_text()) - used)
    return free


def _counters(file: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, file.read_text().splitlines())}
