"""Files in a format of the seed's own: samples with their decodings, and one without."""

import json
from collections.abc import Mapping

from bashpar.kit import Dice, File, Instance
from rooms.binary_format.layout import draw_layout

# Records shown and hidden in each sample. The first ones isolate the header and a single record.
_SAMPLES = ((0, 0), (1, 0), (1, 0), (1, 0), (2, 0), (3, 1), (6, 1), (10, 1), (16, 2), (24, 2))

_BRIEF = """\
A device writes its records in a binary format whose manual is lost. Each samples/N.bin is such a \
file, and samples/N.json is what the maker's own tool decoded from it. The first samples are the \
smallest.

Work out the format, and write the decoding of target.bin to /work/decoded.json, in the same shape \
as the samples' decodings: a JSON list of records, in order. Spacing and the order of keys \
don't matter.

Nothing is compressed, and target.bin uses no feature that the samples don't show.{hidden}
"""
_HIDDEN = (
    " The tool leaves out records that are deleted or damaged, and so must you; the files "
    "themselves show which those are."
)


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    layout = draw_layout(dice, dials)
    files: dict[str, File] = {}
    for number, (shown, hidden) in enumerate(_SAMPLES):
        files[f"samples/{number}.bin"], records = layout.write(dice, shown, hidden)
        lines = ",".join(f"\n  {json.dumps(record)}" for record in records)
        files[f"samples/{number}.json"] = f"[{lines}\n]\n"
    shown = 2 * dials["fields"] + 4 * dials["layers"] + dice.below(3)
    files["target.bin"], answer = layout.write(dice, shown, dice.between(2, 4))
    hides = "deletion" in layout.layers or "checksum" in layout.layers
    return Instance(
        brief=_BRIEF.format(hidden=_HIDDEN if hides else ""),
        files=files,
        evidence=[["target.bin"], ["samples/*.json"]],
        answer=answer,
        work=["decoded.json"],
    )
