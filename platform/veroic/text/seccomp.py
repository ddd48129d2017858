"""The system calls that the sandbox refuses, as a filter for `bwrap --seccomp`."""

import errno
import struct

# RLIMIT_NPROC does not bind root and RLIMIT_AS counts only mapped memory, so the filter is what
# holds a run to one process and to its memory cap. Numbers are for (x86_64, aarch64).
_REFUSED: dict[str, tuple[int, int | None]] = {
    "clone": (56, 220),
    "clone3": (435, 435),
    "fork": (57, None),
    "vfork": (58, None),
    "unshare": (272, 97),
    "socket": (41, 198),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "io_uring_setup": (425, 425),
    "ptrace": (101, 117),
    "syslog": (103, 116),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "perf_event_open": (298, 241),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
}
_AUDIT_ARCHES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
MACHINES = tuple(_AUDIT_ARCHES)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _ARCH_OFFSET = 0, 4
_X32_BIT = 0x40000000
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_REFUSE = (_RETURN, 0, 0, 0x00050000 | errno.EPERM)


def build_filter(machine: str) -> bytes:
    """A classic BPF program. It also refuses every call made under another ABI's numbers."""
    program = [
        (_LOAD, 0, 0, _ARCH_OFFSET),
        (_IF_EQUAL, 1, 0, _AUDIT_ARCHES[machine]),
        _REFUSE,
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_IF_AT_LEAST, 0, 1, _X32_BIT),
        _REFUSE,
    ]
    for numbers in _REFUSED.values():
        if (number := numbers[MACHINES.index(machine)]) is not None:
            program += [(_IF_EQUAL, 0, 1, number), _REFUSE]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, _ALLOW])
