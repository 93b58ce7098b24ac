import pickle
from collections import deque
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.daemon.state import codec, records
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
        codec.loads(b"PWS" + bytes([codec.FORMAT + 1]) + codec.dumps(1)[4:])


def test_an_object_that_is_not_listed_cannot_be_stored():
    with pytest.raises(TypeError):
        codec.dumps([object()])


def test_a_large_item_spans_pieces_and_an_older_journal_is_ignored():
    large = np.random.default_rng(0).bytes(2 * records.CHUNK_BYTES)
    item = records.split([large, np.arange(50_000)])
    index = records.split([("name", item.digests)])
    topic = {key: codec.compress(piece) for key, piece in (item.pieces | index.pieces).items()}
    assert max(map(len, topic.values())) < records.PIECE_BYTES + 100
    topic[records.MANIFEST] = codec.dumps(records.Manifest("id", 7, 1, index.digests))
    chunks = [*records.cut("before", 7), *records.cut(large, 7), *records.cut("next", 7), *records.cut("older", 6)]
    topic |= {records.journal_key(number): chunk for number, chunk in enumerate(chunks)}
    items, journal, *_ = records.read(topic.get)
    assert (items["name"][0], items["name"][1].tolist(), journal) == (large, list(range(50_000)), [large, "next"])
    del topic[next(iter(item.pieces))]
    with pytest.raises(codec.CorruptState):
        records.read(topic.get)
