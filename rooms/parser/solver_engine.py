"""A parser for any dialect. The solver submits this file, with one dialect filled in."""

import json
import re
import sys
from typing import Any


class Parser:
    """`dialect` maps names of marks and policies to their text; a rule not in play is absent."""

    def __init__(self, dialect: dict[str, Any]) -> None:
        self.dialect = dialect
        self.marks = {name: re.escape(str(mark)) for name, mark in dialect.items()}
        self.quoted = "(?!)"
        if "quote" in dialect:
            self.quoted = "{quote}(?:{escape}.|(?!{quote}|{escape}).)*{quote}".format(**self.marks)
        self.section: dict[str, Any] = {}
        self.sections = {dialect["root"]: self.section}

    def parse(self, text: str) -> dict[str, Any]:
        if "continued" in self.dialect:
            joiner = " " if self.dialect["joiner"] == "one space" else ""
            text = re.sub(rf"[ \t]*{self.marks['continued']}[ \t]*\n[ \t]*", joiner, text)
        for line in map(str.strip, text.split("\n")):
            if line and not line.startswith(self.dialect["comment"]):
                self._statement(self._without_comment(line))
        return self.sections

    def _without_comment(self, line: str) -> str:
        if "trailing" in self.dialect:
            for found in re.finditer(rf"{self.quoted}|(\s{self.marks['comment']})", line):
                if found[1]:
                    return line[: found.start()].rstrip()
        return line

    def _statement(self, line: str) -> None:
        dialect = self.dialect
        if header := re.fullmatch("{open}(.*){close}".format(**self.marks), line):
            name, *inheritance = header[1].split()
            if name not in self.sections or dialect["reopen"] == "reset":
                self.sections[name] = {}
            self.section = self.sections[name]
            if inheritance:
                self.section.update(self.sections[inheritance[1]] | self.section)
        elif line[0] == dialect.get("removal"):
            self.section.pop(self._key(line[1:]), None)
        else:
            key, _, text = map(str.strip, line.partition(dialect["separator"]))
            if self._key(key) in self.section and dialect["repeat"] == "first":
                return
            if text:
                self.section[self._key(key)] = self._value(text)
            elif dialect["empty"] != "ignore":
                self.section[self._key(key)] = "" if dialect["empty"] == "string" else None

    def _key(self, key: str) -> str:
        return {"lower": key.lower(), "upper": key.upper()}.get(self.dialect["case"], key)

    def _value(self, text: str) -> Any:
        dialect = self.dialect
        if text[0] == dialect.get("quote"):
            return re.sub(f"{self.marks['escape']}(.)", r"\1", text[1:-1])
        if text[0] == "(" and "delimiter" in dialect:
            return [self._value(item) for item in self._items(text[1:-1])]
        if text[0] == dialect.get("reference"):
            name, _, key = text[1:].rpartition(".")
            return (self.sections.get(name, {}) if name else self.section).get(self._key(key))
        if "true" in dialect:
            if text in (dialect["true"], dialect["false"]):
                return text == dialect["true"]
            units = {"": 1, **dialect["units"]}
            number = re.fullmatch(r"(-?(?:0|[1-9]\d*))(\D?)", text)
            if number and number[2] in units:
                return int(number[1]) * units[number[2]]
        return text

    def _items(self, text: str) -> list[str]:
        items, depth = [""], 0
        for token in re.findall(f"{self.quoted}|.", text):
            depth += (token == "(") - (token == ")")
            if token == self.dialect["delimiter"] and not depth:
                items.append("")
            else:
                items[-1] += token
        return [item.strip() for item in items if item.strip()]


def main(dialect: dict[str, Any]) -> None:
    print(json.dumps(Parser(dialect).parse(sys.stdin.read())))
