"""The receipts that an entrant's client has kept."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from bashpar.audit.trust import Receipt
from bashpar.errors import InvalidError


def read_receipts(path: Path) -> list[Receipt]:
    decode, receipts = msgspec.json.Decoder(Receipt).decode, []
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        try:
            receipts += [decode(line)] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"{path}:{number}: not a receipt, {{seq, head}}: {error}") from None
    return list(dict.fromkeys(receipts))


class ReceiptFolder(Mapping[str, list[Receipt]]):
    """A folder with one file for each run, or one such file. Each is read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        paths = [folder] if folder.is_file() else folder.glob("*.jsonl")
        self._files = {path.stem: path for path in paths}

    def __getitem__(self, run: str) -> list[Receipt]:
        return read_receipts(self._files[quote(run, safe="")])

    def __iter__(self) -> Iterator[str]:
        return map(unquote, self._files)

    def __len__(self) -> int:
        return len(self._files)
