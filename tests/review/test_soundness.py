"""Where no gap is found, the runner's decoder takes every value that it took before."""

import json
import random
from collections import Counter
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.decoder import Decoder, Invalid
from kotto._manifest.nodes import Choice, Field, Fixed, Many, Map, Named, OneOf, Refined, Scalar
from kottoc._diff.narrowing import Narrowing

VALUES = {
    "int": [-1, 0, 1, 2, 3, 4, 6],
    "float": [-0.5, 0, 0.5, 1, 1.5, 2, 3.5],
    "str": ["", "a", "b", "ab", " a ", "abc"],
    "bool": [True, False],
    "None": [None],
    "date": ["2030-01-31"],
    "Any": [None, 1.5, "a", [], {"z": 1}],
}
LENGTHS = [(name, n) for name in ("min_length", "max_length") for n in (1, 2)]
NUMBERS = [(name, n) for name in nodes.ORDER_BOUNDS for n in (1, 2, 3)]
BOUNDS = {
    "int": NUMBERS,
    "float": [*NUMBERS, ("gt", 0.5), ("le", 1.5)],
    "str": [*LENGTHS, ("pattern", "^a"), ("pattern", "b$"), ("strip_whitespace", True)],
}


class Maker:
    """Makes a type from a stream of choices. A few choices differ between two makers."""

    def __init__(self, seed, noise):
        self.stream, self.noise, self.types = random.Random(seed), noise, {}

    def pick(self, options):
        at = self.stream.random()
        if self.noise and self.noise.random() < 0.12:
            at = self.noise.random()
        return options[int(at * len(options))]

    def type(self, depth=0):
        leaves = [self.scalar, self.scalar, self.choice]
        branches = [self.many, self.fixed, self.map, self.union, self.record, self.record]
        make = self.pick(leaves + branches * (depth < 2))
        # Each node has a stream of its own, so that one difference does not shift all the rest.
        outer, self.stream = self.stream, random.Random(self.stream.random())
        node, self.stream = make(depth + 1), outer
        return node

    def bounded(self, node, options):
        bounds = dict(filter(None, (self.pick([*options, *[None] * len(options)]) for _ in "12")))
        return Refined(node, tuple(bounds.items())) if bounds else node

    def scalar(self, depth):
        name = self.pick([*VALUES, *BOUNDS, *BOUNDS])
        return self.bounded(Scalar(name), BOUNDS[name]) if name in BOUNDS else Scalar(name)

    def choice(self, depth):
        return Choice(tuple(dict.fromkeys(self.pick(["a", "b", "ab", 2, 3]) for _ in "123")))

    def many(self, depth):
        if self.pick([False, False, True]):
            return self.bounded(Many(Scalar("int"), self.pick(["list", "set"])), LENGTHS)
        return self.bounded(Many(self.type(depth)), LENGTHS)

    def fixed(self, depth):
        return Fixed(tuple(self.type(depth) for _ in range(self.pick([1, 2]))))

    def map(self, depth):
        return Map(self.pick([nodes.STR, Choice(("a", "b"))]), self.type(depth))

    def union(self, depth):
        return OneOf(tuple(self.type(depth) for _ in range(self.pick([2, 2, 3]))))

    def record(self, depth):
        key = f"R{len(self.types)}"
        self.types[key] = record = nodes.Record(key, key, self.pick(["dict", "tuple"]), None)
        fields = [
            Field(name, self.type(depth), required=self.pick([True, False]))
            for name in self.pick(["a", "ab", "ab", "ba", "abc"])
        ]
        fields += [Field("next", Named(key), required=False)] * self.pick([0, 1])
        self.types[key] = replace(record, fields=tuple(fields))
        return Named(key)


def sample(node, types, chance):
    """A value of the right shape, which may well miss a bound."""

    def inner(child):
        return sample(child, types, chance)

    match node:
        case Scalar(name):
            return chance.choice(VALUES[name])
        case Choice(values):
            return chance.choice(values)
        case Refined(base):
            return inner(base)
        case OneOf(options):
            return inner(chance.choice(options))
        case Many(item):
            return [inner(item) for _ in range(chance.randrange(4))]
        case Fixed(items):
            return [inner(item) for item in items]
        case Map(key, value):
            return {inner(key): inner(value) for _ in range(chance.randrange(3))}
    fields = [field for field in types[node.key].fields if field.required or chance.random() < 0.5]
    value = {field.key: inner(field.type) for field in fields}
    whole = fields == list(types[node.key].fields[: len(fields)])
    is_array = types[node.key].form == "tuple" and whole and chance.random() < 0.5
    return list(value.values()) if is_array else value


def takes(decoder, value):
    try:
        decoder.decode(json.dumps(value))
    except Invalid:
        return False
    return True


def test_no_gap_means_that_old_values_stay_valid():
    seen = Counter()
    for seed in range(1500):
        chance = random.Random(-seed)
        old, new = Maker(seed, None), Maker(seed, chance)
        before, after = old.type(), new.type()
        assert not Narrowing(old.types, old.types).gaps([Field("x", before)], [Field("x", before)])
        if (before, old.types) == (after, new.types):
            continue
        if Narrowing(old.types, new.types).gaps([Field("x", before)], [Field("x", after)]):
            seen["breaking"] += 1
            continue
        seen["safe"] += 1
        first, second = Decoder(before, old.types), Decoder(after, new.types)
        for value in (sample(before, old.types, chance) for _ in range(40)):
            if takes(first, value):
                seen["values"] += 1
                assert takes(second, value), (seed, value, before, after, old.types, new.types)
    assert seen["safe"] > 100 and seen["breaking"] > 100 and seen["values"] > 2000, seen
