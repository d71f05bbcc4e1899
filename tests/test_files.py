import tomllib
from typing import Annotated

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from bashpar.errors import InvalidError
from bashpar.files import Strict, matching, parse_toml, read_toml

Word = Annotated[str, matching("[a-z]+", "lowercase letters")]


class Part(Strict):
    size: int = 1


class File(Strict):
    name: Word
    parts: dict[Word, Part] = {}  # noqa: RUF012


@pytest.mark.parametrize(
    ("text", "mistake"),
    [
        ('name = "Spring 1"', "name: 'Spring 1' is not allowed; use lowercase letters"),
        ('name = "a\\n"', "name: 'a\\n' is not allowed; use lowercase letters"),
        ('name = "a"\n[parts.Big]', "parts.Big: 'Big' is not allowed; use lowercase letters"),
        ('name = "a"\nparts.big = 3', "parts.big: should be a table, as in [parts.big]"),
        ('name = "a"\nparts.big.sise = 3', "parts.big.sise: unknown key; did you mean 'size'?"),
    ],
)
def test_a_mistake_is_told_in_words(tmp_path, text, mistake):
    path = tmp_path / "file.toml"
    path.write_text(text)
    with pytest.raises(InvalidError) as refused:
        read_toml(path, File)
    assert str(refused.value) == f"{path}: {mistake}"


@given(st.text(".\"'\\#\n=a9", max_size=12), st.sampled_from([{}, {"multiline": True}]))
def test_the_limits_on_keys_see_past_strings_and_comments(piece, style):
    class Note(Strict):
        text: str

    text = f"{piece}{'a.' * 40}{'9' * 300}{piece}"
    document = f"# it's {'.' * 40}\ntext = {tomlkit.string(text, **style).as_string()}\n"
    assert parse_toml(document, Note, origin="f").text == tomllib.loads(document)["text"]
    with pytest.raises(InvalidError, match="16 parts in a key"):
        parse_toml(document + "'a' . " * 16 + "a = 1", Note, origin="f")
