"""The specification of a dialect, as the entrant reads it."""

from collections.abc import Sequence

from rooms.parser.dialect import POLICIES, Dialect

_QUESTIONS = {
    "case": "Letter case of keys",
    "repeat": "An entry for a key that its section already has",
    "reopen": "A header for a section that already exists",
    "empty": "An entry with nothing after the separator",
}
_ANSWERS = {
    "keep": "it is kept, and keys that differ in case are different keys",
    "lower": "a key is put in lower case wherever it is written",
    "upper": "a key is put in upper case wherever it is written",
    "first": "the entry is ignored",
    "last": "it replaces the earlier value",
    "merge": "the section keeps its keys",
    "reset": "the section is emptied first",
    "string": "its value is the empty string",
    "null": "its value is null",
    "ignore": "the line is ignored",
}

# Each paragraph is (the rule that it needs, its text).
_PARAGRAPHS = (
    ("", "# The format"),
    (
        "",
        "A document is ASCII text, read from the top. It parses to a JSON object with one member "
        "for each section: an object of that section's keys and values, which may be empty. The "
        "order of members doesn't matter. Every document follows this page, so there are no errors "
        "to report. Blanks are spaces and tabs.",
    ),
    ("", "## Lines"),
    (
        "continued",
        "A line that ends in `{continued}` (blanks aside) continues on the next. Drop the mark and "
        "the blanks on both sides of it, drop the next line's leading blanks, and join the two "
        "with {joiner} between them. This comes before every other rule, so it works in a line of "
        "any kind, comments included, and can repeat.",
    ),
    (
        "",
        "Blanks at both ends of a line are dropped. An empty line is ignored, and so is a comment: "
        "a line that starts with `{comment}`.",
    ),
    (
        "trailing",
        "A comment can also end a line: it starts at the first `{comment}` that comes after a "
        "blank{unquoted}, and takes those blanks with it.",
    ),
    ("", "Anywhere else, `{comment}` is ordinary text."),
    (
        "",
        "A header is a name between `{open}` and `{close}`, perhaps with blanks around the name. "
        "It opens that section, and the entries after it go there. Names of sections keep their "
        "letter case. Before any header, entries go in the section `{root}`, which always exists.",
    ),
    (
        "inherit",
        "A header can name an existing section as its parent: `{open}child {inherit} parent{close}`"
        ". The child is opened as usual. Then each key that the parent has at that moment and the "
        "child lacks is copied to the child, just as if an entry there had set it.",
    ),
    (
        "removal",
        "A removal is `{removal}` directly followed by a key. It deletes that key from the open "
        "section, if it is there. The key can then be set afresh.",
    ),
    (
        "",
        "Any other line is an entry: a key, the separator `{separator}`, and a value. The first "
        "separator divides them, and blanks around each are dropped. Keys and names of sections "
        "are made of letters, digits and underscores.",
    ),
    ("", "## Values"),
    (
        "quotes",
        "A value between two `{quote}` marks is a string, whatever it looks like, and keeps its "
        "blanks. Inside it, `{escape}` makes the next character stand for itself and is dropped. "
        "Comments aside, quote marks appear only around a whole value{or_item}, or escaped.",
    ),
    (
        "lists",
        "A value between `(` and `)` is a list. Its items are divided by `{delimiter}`, and blanks "
        "around them are dropped. Each item is a value of any kind, perhaps another list, and none "
        "is empty. A list may have no items. Parentheses appear only around lists{or_quoted}.",
    ),
    (
        "references",
        "A value that starts with `{reference}` is a reference: `{reference}key` for the open "
        "section, or `{reference}section.key`. It stands for the value which that key has at that "
        "moment, or null if there is no such section or key.",
    ),
    (
        "types",
        "The exact words `{true}` and `{false}` are true and false. An integer is an optional `-`, "
        "then digits that don't start with 0 (or just 0), then an optional unit that multiplies "
        "it: {units}. Letter case matters.",
    ),
    ("", "{otherwise} is a string, exactly as written."),
    ("", "## Policies"),
)


def specification(dialect: Dialect, unstated: Sequence[str]) -> str:
    quotes, lists = "quotes" in dialect.rules, "lists" in dialect.rules
    plain = not any(rule in dialect.rules for rule in ("quotes", "lists", "references", "types"))
    words = {
        **dialect.marks,
        "root": dialect.root,
        "joiner": "one space" if dialect.joiner else "nothing",
        "units": ", ".join(f"`{unit}` by {factor}" for unit, factor in dialect.units.items()),
        "unquoted": " and is not inside a quoted string" if quotes else "",
        "or_item": " or item" if lists else "",
        "or_quoted": " and inside quoted strings" if quotes else "",
        "otherwise": "Every value, even a number," if plain else "Any other value",
    }
    paragraphs = [
        text.format(**words) for rule, text in _PARAGRAPHS if rule in ("", *dialect.rules)
    ]
    policies = []
    for policy, question in _QUESTIONS.items():
        answer = _ANSWERS[dialect.policies[policy]]
        if policy in unstated:
            choices = "; or ".join(_ANSWERS[choice] for choice in POLICIES[policy])
            answer = f"the samples show which of these holds: {choices}"
        policies.append(f"- {question}: {answer}.\n")
    return "\n\n".join([*paragraphs, "".join(policies)])
