"""Arithmetic and sequential circuits, in Tseitin's encoding."""

from itertools import chain
from random import Random

from varselect.cnf.families.builder import Builder


def miter(cnf: Builder, size: int, rng: Random) -> None:
    """Tell apart two adder trees that sum the same `size` bits in different orders."""
    width = rng.randint(2, 5)
    inputs = cnf.new(max(3, round(size * rng.uniform(0.5, 0.8))))
    terms = inputs + [cnf.conjunction(*rng.sample(inputs, 2)) for _ in range(size - len(inputs))]
    rng.shuffle(terms)
    columns = [terms[place::width] for place in range(width)]
    left, right = (cnf.total([rng.sample(bits, len(bits)) for bits in columns]) for _ in range(2))
    cnf.add(*(cnf.xor(a, b) for a, b in zip(left, right, strict=True)))


def factoring(cnf: Builder, size: int, rng: Random) -> None:
    """Write a random odd number of `size` bits as a product of two shorter numbers."""
    short = max(2, size // 2 - rng.randint(0, 1))
    left, right = cnf.new(short), cnf.new(size + 1 - short)
    cnf.fix(_product(cnf, left, right), rng.getrandbits(size - 1) | 1 << (size - 1) | 1)


def subset_sum(cnf: Builder, size: int, rng: Random) -> None:
    """Choose among `size` random numbers to reach a total that is seldom in reach."""
    width = size + 2
    is_chosen = cnf.new(size)
    numbers = [rng.getrandbits(width) for _ in is_chosen]
    columns = [
        [chosen for chosen, number in zip(is_chosen, numbers, strict=True) if number >> place & 1]
        for place in range(width)
    ]
    cnf.fix(cnf.total(columns), round(sum(numbers) * rng.uniform(0.4, 0.6)))


def automaton(cnf: Builder, size: int, rng: Random) -> None:
    """Bounded model checking: can a feedback register of `size` bits emit a random stream?"""
    cells = cnf.new(size)
    feedback, output = (rng.sample(range(1, size), 3) for _ in range(2))
    for _ in range(size + 4):
        a, b, c = (cells[tap] for tap in output)
        cnf.parity([cells[0], a, cnf.conjunction(b, -c)], is_odd=rng.random() < 0.5)
        a, b, c = (cells[tap] for tap in feedback)
        cells = [*cells[1:], cnf.xor(cells[0], a, cnf.conjunction(b, c))]


def commutativity(cnf: Builder, size: int, rng: Random) -> None:
    """Tell a * b from b * a, for factors of `size` bits together. Not in the shipped training."""
    a, b = cnf.new(size // 2), cnf.new(size - size // 2)
    differences = zip(_product(cnf, a, b), _product(cnf, b, a), strict=True)
    cnf.add(*(cnf.xor(*bits) for bits in differences))


def preimage(cnf: Builder, size: int, rng: Random) -> None:
    """Find `size` input bits that make rounds of add, rotate and xor give a random output."""
    width = max(4, size // 3 + rng.randint(1, 3))
    key = cnf.new(size)
    words = [[rng.choice([-1, 1]) * rng.choice(key) for _ in range(width)] for _ in range(3)]
    for _ in range(rng.randint(4, 6)):
        a, b, c = words
        turn = rng.randrange(1, width)
        total = cnf.total([[x, y, rng.choice(key)] for x, y in zip(a, b, strict=True)])[:width]
        words = [b, [cnf.xor(x, y) for x, y in zip(c[turn:] + c[:turn], total, strict=True)], total]
    shown = [*chain(*words)][-size - 3 :]
    cnf.fix(shown, rng.getrandbits(len(shown)))


def pipeline(cnf: Builder, size: int, rng: Random) -> None:
    """Tell apart two builds of a datapath that runs `size` / 2 steps chosen by control bits."""
    width = rng.randint(3, 5)
    start = [cnf.new(width) for _ in range(3)]
    steps = [(cnf.new(2), rng.sample(range(3), 3)) for _ in range(size // 2)]

    def choose(control: int, yes: list[int], no: list[int]) -> list[int]:
        return [cnf.choice(control, a, b) for a, b in zip(yes, no, strict=True)]

    def add(left: list[int], right: list[int]) -> list[int]:
        return cnf.total([list(bits) for bits in zip(left, right, strict=True)])[:width]

    early, late = list(start), list(start)
    for (operand, writes), (a, b, c) in steps:
        total = add(early[a], choose(operand, early[b], early[c]))
        early[a] = choose(writes, total, early[b][::-1])
        total = choose(operand, add(late[b], late[a]), add(late[c], late[a]))
        late[a] = choose(writes, total, late[b][::-1])
    outputs = zip(chain(*early), chain(*late), strict=True)
    cnf.add(*(cnf.xor(a, b) for a, b in outputs if a != b))


def _product(cnf: Builder, left: list[int], right: list[int]) -> list[int]:
    columns: list[list[int]] = [[] for _ in range(len(left) + len(right) - 1)]
    for i, a in enumerate(left):
        for j, b in enumerate(right):
            columns[i + j].append(cnf.conjunction(a, b))
    return cnf.total(columns)
