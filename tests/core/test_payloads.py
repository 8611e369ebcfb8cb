import collections
import dataclasses
import datetime as dt
import decimal
import enum
import fractions
import pathlib
import typing
import uuid
import zoneinfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smlab.core import payloads


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    item: str
    sizes: tuple = ()


class Colour(enum.IntFlag):
    RED = 1
    BLUE = 2


class Point(typing.NamedTuple):
    x: int
    y: object


class Word(enum.StrEnum):
    HI = "hi"


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
KEYS = SCALARS | st.tuples(SCALARS, SCALARS) | st.dates() | st.sampled_from([*Colour, Word.HI])
VALUES = st.recursive(
    KEYS | st.datetimes() | st.timedeltas() | st.frozensets(KEYS) | st.sets(KEYS),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner) | st.builds(Point, KEYS, inner),
    max_leaves=12,
)


def shape(value):
    """The value with every type spelled out, since 1 == 1.0 == True."""
    if isinstance(value, dict):
        return type(value), [(shape(key), shape(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [shape(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value), sorted((shape(item) for item in value), key=repr)
    return type(value), repr(value)


def through(board, value):
    board.evaporate("t")
    board.emit("t", "x", payload=[value])
    return board.sniff("t").pheromones[0].payload[0]


@given(VALUES)
def test_a_value_comes_back_with_its_types_and_its_order(value):
    codec = payloads.Codec()
    assert shape(codec.thaw(codec.freeze(value))) == shape(value)


@pytest.mark.parametrize(
    "value",
    [
        Order("tea", (1, Order("milk"))),
        Colour.RED | Colour.BLUE,
        {Word.HI: 1},
        -(1 << 200),
        2 + 3j,
        bytearray(b"ab"),
        range(1, 9, 2),
        collections.deque([1, 2], 5),
        collections.Counter("hello"),
        collections.OrderedDict(b=1, a=2),
        collections.defaultdict(list, a=[1]),
        dt.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
        dt.time(1, 2, tzinfo=dt.UTC),
        decimal.Decimal("1.10"),
        fractions.Fraction(1, 3),
        uuid.UUID(int=7),
        pathlib.Path("a/b"),
        np.float32(1.5),
        np.bool_(True),
        np.str_(""),
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        np.array(["a", "bc"]),
        np.array(["2020-01-01"], "datetime64[D]"),
        np.empty((0, 3)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_library_types_survive_the_board(board, value):
    assert shape(through(board, value)) == shape(value)


def test_each_read_is_a_private_copy_of_what_was_posted(board):
    posted = {"path": [1], "grid": np.zeros(2)}
    board.emit("t", "x", payload=posted)
    posted["path"].append(2)
    first = board.sniff().pheromones[0].payload
    first["path"].append(3)
    first["grid"] += 1
    for again in board.sniff().pheromones[0].payload, board.events("emit").payload[0]["payload"]:
        assert (again["path"], again["grid"].tolist()) == ([1], [0, 0])


def test_a_class_defined_again_does_not_change_earlier_payloads(board):
    old, new = (dataclasses.make_dataclass("Job", fields) for fields in (["a"], ["a", "b"]))
    board.emit("t", "x", payload=old(1))
    board.emit("t", "x", payload=new(1, 2))
    assert [each.payload for each in board.sniff().pheromones] == [old(1), new(1, 2)]


def nested(depth, width=1):
    value = "x" * 100
    for _ in range(depth):
        value = [value] * width
    return value


def cyclic():
    value = {"next": []}
    value["next"].append(value)
    return value


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (object, TypeError, "cannot hold an instance of object"),
        (lambda: {"f": print}, TypeError, "builtin_function"),
        (lambda: np.array([object()]), TypeError, "dtype object"),
        (lambda: np.ma.masked_array([1]), TypeError, "MaskedArray"),
        (lambda: collections.defaultdict(lambda: 1), TypeError, "defaultdict"),
        (cyclic, ValueError, "cyclic"),
        (lambda: nested(101), ValueError, "more than 100 levels"),
        (lambda: nested(60, 2), ValueError, "larger than the limit"),
        (lambda: {"text": "x" * (2 << 20)}, ValueError, "larger than the limit"),
        (lambda: np.broadcast_to(0.0, (10**6, 10**6)), ValueError, "the limit is"),
    ],
)
def test_a_bad_payload_is_refused_and_the_board_is_as_it_was(board, make, error, message, monkeypatch):
    monkeypatch.setattr(payloads, "MAX_BYTES", 1 << 20)
    before = board.digest()
    with pytest.raises(error, match=message):
        board.emit("t", "x", payload=make())
    assert board.digest() == before
    assert not board.sniff().pheromones
