"""A manifest's digest names a loaded image only if it leads to that image's configuration."""

import json

from bashpar.sandbox.image_archive import digest_of, leading_to


def test_only_manifests_and_indexes_that_lead_to_the_configuration_are_believed():
    ours, other = (json.dumps({"config": {"digest": each}}) for each in ("sha256:a", "sha256:b"))
    index = json.dumps({"manifests": [{"digest": digest_of(ours.encode())}]})
    manifests = {digest_of(text.encode()): text for text in (index, other, ours)}
    assert set(leading_to("sha256:a", manifests).values()) == {ours, index}
