"""Acting as one of the image's users. The C library's look-ups would load the room's code."""

from __future__ import annotations

import os

from wrapper import files, kernel


class User:
    def __init__(self, text: str) -> None:
        """Take `name`, `uid`, `name:group` or `uid:gid`, as Docker does."""
        name, _, group = (text or "0").partition(":")
        known = [row for row in _table("/etc/passwd", 7) if name in (row[0], row[2])]
        if not known and not name.isdigit() and name != "root":
            raise OSError(f"the image has no user {name!r}")
        row = known[0] if known else ["", "", name.replace("root", "0"), "0", "", "/"]
        self.name, self.uid, self.gid, self.home = row[0], int(row[2]), int(row[3]), row[5]
        groups = _table("/etc/group", 4)
        if group:
            numbers = [each[2] for each in groups if each[0] == group] or [group]
            if not numbers[0].isdigit():
                raise OSError(f"the image has no group {group!r}")
            self.gid = int(numbers[0])
        self.groups = [self.gid]
        self.groups += [int(row[2]) for row in groups if known and self.name in row[3].split(",")]

    def become(self) -> None:
        os.setgroups(self.groups)
        os.setgid(self.gid)
        os.setuid(self.uid)

    def __enter__(self) -> None:
        """Have the user's rights to files."""
        os.setgroups(self.groups)
        kernel.libc.setfsgid(self.gid)
        kernel.libc.setfsuid(self.uid)

    def __exit__(self, *_: object) -> None:
        kernel.libc.setfsuid(0)
        kernel.libc.setfsgid(0)
        os.setgroups([])
        # A change of user resets it to the machine's default.
        kernel.libc.prctl(kernel.PR_SET_DUMPABLE, 0, 0, 0, 0)


def _table(path: str, columns: int) -> list[list[str]]:
    try:
        _, content = files.read({"path": path, "cap": 1 << 20}, b"")
    except OSError:
        return []
    rows = [line.split(":") for line in content.decode(errors="replace").splitlines()]
    return [row for row in rows if len(row) == columns and row[0] and row[2].isdigit()]
