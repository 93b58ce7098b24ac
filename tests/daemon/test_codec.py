import pickle
from collections import deque
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.daemon.state import chunks, codec
from plantwatch.models.stored import stored

plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
values = st.recursive(
    plain | st.frozensets(plain) | st.sets(plain),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(plain | st.tuples(plain), inner),
    max_leaves=15,
)


@stored("test.sample")
@dataclass
class Sample:
    name: str
    added_later: list = field(default_factory=lambda: [1])

    def __post_init__(self):
        Sample.made += 1

    made = 0


def forged(content):
    return b"PWS\1" + zstandard.compress(msgspec.msgpack.encode(content))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(values)
def test_values_come_back_equal(value):
    loaded = codec.loads(codec.dumps(value))
    assert (loaded, type(loaded)) == (value, type(value))


def test_arrays_deques_and_generators_come_back_usable():
    rng = np.random.default_rng(1)
    array = np.asfortranarray(rng.random((3, 4), np.float32))
    loaded, window, state = codec.loads(codec.dumps([array, deque([1, 2], 5), rng.bit_generator.state]))
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.writeable
    assert (window.maxlen, state) == (5, rng.bit_generator.state)


def test_loading_runs_no_constructor_and_fills_in_new_fields():
    before = Sample.made
    loaded = codec.loads(forged({"object": ["test.sample", {"name": "a", "dropped_since": 1}]}))
    assert (vars(loaded), Sample.made) == ({"name": "a", "added_later": [1]}, before)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        pickle.dumps(print),
        forged({"object": ["os.system", {}]}),
        forged({"array": ["O", [1], b"\0" * 8]}),
        forged({"eval": "1"}),
        codec.dumps(list(range(99)))[:-5],
        codec.dumps("abcdefgh").replace(b"cde", b"cxe"),
    ],
)
def test_anything_else_is_refused(data):
    with pytest.raises(codec.CorruptState):
        codec.loads(data)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(codec.NewerState, match=f"format {codec.FORMAT + 1}"):
        codec.loads(b"PWS\2" + codec.dumps(1)[4:])


def test_an_object_that_is_not_listed_cannot_be_stored():
    with pytest.raises(TypeError):
        codec.dumps([object()])


def test_a_large_item_spans_chunks_and_an_older_journal_is_ignored():
    large = np.random.default_rng(0).bytes(2 * chunks.CHUNK_BYTES)
    parts = chunks.cut(large, 7) + chunks.cut("next", 7)
    topic = {chunks.snapshot_key("A", i): part for i, part in enumerate(parts)}
    topic |= {chunks.journal_key(i): chunks.cut(i, generation)[0] for i, generation in enumerate([7, 7, 6, 6])}
    assert len(parts) == 4
    assert chunks.read(topic.get, chunks.Manifest(7, "A", 4)) == ([large, "next"], [0, 1])
    del topic[chunks.snapshot_key("A", 1)]
    with pytest.raises(codec.CorruptState):
        chunks.read(topic.get, chunks.Manifest(7, "A", 4))
