"""Values, each made together with its meaning."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bashpar.kit import Dice
from rooms.parser.dialect import Dialect

KEYS = ("host", "Port", "maxSize", "retries", "LogLevel", "path", "TTL", "mode", "owner_2", "zone")
_WORDS = ("amber", "basalt", "cedar", "delta", "ember", "fjord", "Granite", "harbor", "indigo")


@dataclass(frozen=True)
class Values:
    dice: Dice
    dialect: Dialect
    edges: int
    sections: Mapping[str, Mapping[str, Any]]
    """The document so far, which references look into."""

    def draw(self, section: str, depth: int = 0) -> tuple[str, Any]:
        """Return a value as written and as parsed. Depth counts the lists around it."""
        kinds = ["text", "types", "quotes", "references"]
        kinds = [kind for kind in kinds if kind in ("text", *self.dialect.rules)]
        if "lists" in self.dialect.rules and depth <= self.edges:
            kinds.append("lists")
        match self.dice.pick(kinds):
            case "types":
                return self._typed()
            case "quotes":
                return self._quoted()
            case "references":
                return self._reference(section)
            case "lists":
                items = [self.draw(section, depth + 1) for _ in range(self.dice.below(4))]
                delimiter = self.dialect.marks["delimiter"] + self.dice.pick(("", " "))
                inside = delimiter.join(written for written, _ in items)
                pad = self.dice.pick(("", " ")) if self.edges else ""
                return f"({pad}{inside}{pad})", [parsed for _, parsed in items]
        text = self._text(depth)
        return text, text

    def phrase(self) -> str:
        return " ".join(self.dice.sample(_WORDS, self.dice.between(1, 3)))

    def _text(self, depth: int) -> str:
        marks, rules, word = self.dialect.marks, self.dialect.rules, self.dice.pick(_WORDS)
        number = self.dice.between(1, 999)
        texts = [self.phrase(), self.phrase(), f"{word}-{number}"]
        if "types" not in rules:
            texts.append(str(number))
        if self.edges:
            texts += [f"{word}{marks['separator']}{number}", f"{word}{marks['comment']}{number}"]
            texts.append(f"0{number}")
            if "trailing" not in rules:
                texts.append(f"{word} {marks['comment']} {number}")
        if self.edges == 2:
            texts += [marks["true"].upper(), f"{number}.5", f"{number}K", f"{number}_000"]
            texts += [f"{word}{marks['reference']}host", f"{word} {marks['continued']} {number}"]
            texts += [f"{marks['open']}{word}{marks['close']}", f"{word}  {number}"]
            if not depth:
                texts.append(f"{word}{marks['delimiter']} {number}")
        return self.dice.pick(texts)

    def _typed(self) -> tuple[str, int | bool]:
        if self.dice.chance(0.3):
            truth = self.dice.chance(0.5)
            return self.dialect.marks["true" if truth else "false"], truth
        number = self.dice.pick((0, -self.dice.between(1, 99), *self.dice.sample(range(1, 99), 3)))
        unit, factor = self.dice.pick([("", 1), *self.dialect.units.items()])
        return f"{number}{unit}", number * factor

    def _quoted(self) -> tuple[str, str]:
        marks, phrase = self.dialect.marks, self.phrase()
        quote, escape = marks["quote"], marks["escape"]
        texts = [phrase, f" {phrase} ", f"{quote}{phrase}{quote}"]
        if self.edges:
            texts += ["", "42", f"{phrase} {marks['comment']} too", f"a{marks['delimiter']} b"]
        if self.edges == 2:
            texts += [phrase + escape, f"{marks['reference']}host", f"a{quote} {marks['comment']}b"]
            texts += [f"({phrase}", f"{phrase})", marks["true"]]
        text = self.dice.pick(texts)
        escaped = "".join(escape + char if char in (quote, escape) else char for char in text)
        return quote + escaped + quote, text

    def _reference(self, open_section: str) -> tuple[str, Any]:
        section = self.dice.pick((open_section, self.dice.pick(list(self.sections))))
        known = [key for key in KEYS if self.dialect.key(key) in self.sections[section]]
        key = self.dice.pick(known if known and self.dice.chance(0.8) else KEYS)
        if self.edges == 2 and self.dice.chance(0.1):
            section = "nowhere"
        name = key if section == open_section else f"{section}.{key}"
        value = self.sections.get(section, {}).get(self.dialect.key(key))
        return self.dialect.marks["reference"] + name, value
