"""Documents in a dialect. Each is written from its meaning, so no parser is needed to grade one."""

from typing import Any

from bashpar.kit import Dice
from rooms.parser.dialect import Dialect
from rooms.parser.values import KEYS, Values

_SECTIONS = ("cache", "db", "Mail", "proxy", "worker_1")


def write_document(
    dice: Dice, dialect: Dialect, edges: int, length: int, *, show_policies: bool = False
) -> tuple[str, dict[str, dict[str, Any]]]:
    """Return a document's text and what it parses to."""
    writer = _Writer(dice, dialect, edges)
    for _ in range(length):
        writer.statement()
    if show_policies:
        writer.show_policies()
    return "".join(f"{line}\n" for line in writer.lines), writer.sections


class _Writer:
    def __init__(self, dice: Dice, dialect: Dialect, edges: int) -> None:
        self.lines: list[str] = []
        self.sections: dict[str, dict[str, Any]] = {dialect.root: {}}
        self._dice, self._dialect, self._edges = dice, dialect, edges
        self._open = dialect.root
        self._values = Values(dice, dialect, edges, self.sections)

    def statement(self) -> None:
        dice, marks, roll = self._dice, self._dialect.marks, self._dice.below(100)
        key = dice.pick(KEYS)
        if self._edges and dice.chance(0.15):
            key = key.swapcase()
        if roll < 14:
            self._header(dice.pick(_SECTIONS), inherit="inherit" in self._dialect.rules)
        elif roll < 19:
            self.lines.append(dice.pick(("", "  ")))
        elif roll < 26:
            self._write(f"{marks['comment']} {key} {marks['separator']} {self._values.phrase()}")
        elif roll < 30:
            self._empty_entry(key)
        elif roll < 42 and "removal" in self._dialect.rules:
            present = [key for key in KEYS if self._dialect.key(key) in self.sections[self._open]]
            key = dice.pick([key, *present])
            self.sections[self._open].pop(self._dialect.key(key), None)
            self._write(marks["removal"] + key)
        else:
            self._entry(key, *self._values.draw(self._open))

    def show_policies(self) -> None:
        """Write lines whose outcome is different for every mixture of policies."""
        self._header("limits")
        self._entry("owner", "nobody", "nobody")
        self._header("display")
        for theme in self._dice.sample(("dark", "light", "sepia"), 2):
            self._entry("Theme", theme, theme)
        self._empty_entry("footer")
        self._header("limits")

    def _header(self, name: str, *, inherit: bool = False) -> None:
        marks = self._dialect.marks
        if name not in self.sections or self._dialect.policies["reopen"] == "reset":
            self.sections[name] = {}
        self._open = title = name
        if inherit and self._dice.chance(0.6):
            parent = self._dice.pick([other for other in self.sections if other != name])
            self.sections[name] = self.sections[parent] | self.sections[name]
            title = f"{name} {marks['inherit']} {parent}"
        pad = self._dice.pick(("", "", " "))
        self._write(marks["open"] + pad + title + pad + marks["close"])

    def _empty_entry(self, key: str) -> None:
        policy = self._dialect.policies["empty"]
        self._entry(key, "", "" if policy == "string" else None, counts=policy != "ignore")

    def _entry(self, key: str, written: str, parsed: Any, *, counts: bool = True) -> None:
        section, cased = self.sections[self._open], self._dialect.key(key)
        if counts and (cased not in section or self._dialect.policies["repeat"] == "last"):
            section[cased] = parsed
        pad = self._dice.pick(("", " ", " "))
        self._write(f"{key}{pad}{self._dialect.marks['separator']}{pad}{written}".rstrip())

    def _write(self, line: str) -> None:
        dice, marks, rules = self._dice, self._dialect.marks, self._dialect.rules
        if "trailing" in rules and dice.chance(0.25):
            stray = dice.pick(("", marks["quote"], ")")) if self._edges == 2 else ""
            blank = dice.pick(self._blanks()[1:])
            line += f"{blank}{marks['comment']} see {stray}{self._values.phrase()}"
        while "continued" in rules and dice.chance(0.25) and (cuts := self._cuts(line)):
            cut = dice.pick(cuts)
            self._pad(line[:cut] + dice.pick(("", " ")) + marks["continued"])
            line = line[cut + len(self._dialect.joiner) :]
        self._pad(line)

    def _cuts(self, line: str) -> list[int]:
        """Return where the line can be broken so that joining the parts restores it exactly."""
        joiner = self._dialect.joiner
        return [
            cut
            for cut in range(1, len(line) - len(joiner))
            if line.startswith(joiner, cut)
            and not (line[cut - 1].isspace() or line[cut + len(joiner)].isspace())
            and (self._edges == 2 or line[cut - 1].isalpha())
        ]

    def _pad(self, line: str) -> None:
        blanks = ("", "", *self._blanks())
        after = self._dice.pick(blanks) if self._edges == 2 else ""
        self.lines.append(self._dice.pick(blanks) + line + after)

    def _blanks(self) -> tuple[str, ...]:
        return ("", "  ", "\t") if self._edges == 2 else ("", "  ")
