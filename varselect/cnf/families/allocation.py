"""Packing and scheduling, in encodings whose helper variables stand for many choices at once."""

from itertools import combinations, pairwise, product
from random import Random

from pysat.card import EncType

from varselect.cnf.families.builder import Builder


def frequencies(cnf: Builder, size: int, rng: Random) -> None:
    """Give `size` masts a channel each, where higher channels interfere over longer distances.

    A helper variable says that a channel is in use somewhere in a district.
    """
    side = size**0.5
    masts = [(rng.uniform(0, side), rng.uniform(0, side)) for _ in range(size)]
    masts.sort(key=lambda mast: abs(mast[0] - side / 2) + abs(mast[1] - side / 2))
    channels, width = round(side) + rng.randint(0, 1), rng.uniform(1.6, 2.4)
    uses = [cnf.some_of(channels) for _ in masts]
    districts: dict[tuple[float, float], list[int]] = {}
    for mast, (x, y) in enumerate(masts):
        districts.setdefault((x // width, y // width), []).append(mast)
    every_pair = product(enumerate(masts), repeat=2)
    distances = {(a, b): abs(x - u) + abs(y - v) for (a, (x, y)), (b, (u, v)) in every_pair}
    for channel in range(channels):
        clashes = {pair for pair, apart in distances.items() if 0 < apart < 0.8 * channel + 1.4}
        senders = [([mast], uses[mast][channel]) for mast in range(size)]
        for members in districts.values() if channel > 1 else ():
            [in_use] = cnf.new(1)
            cnf.clauses += [[-uses[mast][channel], in_use] for mast in members]
            senders.insert(0, (members, in_use))
        left = set(clashes)
        for (first, a), (second, b) in combinations(senders, 2):
            pairs = set(product(first, second))
            if pairs <= clashes and pairs & left:
                cnf.add(-a, -b)
                left -= pairs | set(product(second, first))


def job_shop(cnf: Builder, size: int, rng: Random) -> None:
    """Run `size` tasks on a few machines by an early deadline, with start times in unary."""
    machines = rng.randint(3, 4)
    jobs = [
        [(machine, rng.randint(1, 6)) for machine in rng.sample(range(machines), machines)]
        for _ in range(max(2, size // machines))
    ]
    loads = [sum(time for job in jobs for at, time in job if at == m) for m in range(machines)]
    deadline = max(7, max(loads) - rng.randint(0, 1))
    # Place t says that the task has started by time t.
    tasks = [[(*task, cnf.new(deadline - task[1] + 1)) for task in job] for job in jobs]

    def precede(guard: list[int], first: list[int], time: int, second: list[int]) -> None:
        for moment, started in enumerate(second):
            if moment - time < len(first):
                cnf.add(*guard, -started, *([first[moment - time]] if moment >= time else []))

    for job in tasks:
        for _, _, started in job:
            cnf.add(started[-1])
            cnf.clauses += [[-a, b] for a, b in pairwise(started)]
        for (_, time, first), (_, _, second) in pairwise(job):
            precede([], first, time, second)
    for one, other in combinations([task for job in tasks for task in job], 2):
        if one[0] == other[0]:
            [goes_first] = cnf.new(1)
            precede([-goes_first], one[2], one[1], other[2])
            precede([goes_first], other[2], other[1], one[2])


def bin_packing(cnf: Builder, size: int, rng: Random) -> None:
    """Put `size` items in a few bins that are together just too small, with running totals."""
    bins = rng.randint(3, 4)
    weights = [rng.randint(2, 9) for _ in range(size)]
    capacity = max(*weights, (sum(weights) - 1) // bins)
    places = [cnf.one_of(bins) for _ in weights]
    for column in zip(*places, strict=True):
        reached: dict[int, list[int]] = {0: []}
        for is_in, weight in zip(column, weights, strict=True):
            totals = {t + step for t in reached for step in (0, weight) if 0 < t + step <= capacity}
            following = {0: [], **{total: [-cnf.new(1)[0]] for total in sorted(totals)}}
            for total, unless in reached.items():
                cnf.add(*unless, -is_in, *(-x for x in following.get(total + weight, [])))
                if total:
                    cnf.add(*unless, -following[total][0])
            reached = following


def max_sat(cnf: Builder, size: int, rng: Random) -> None:
    """Break only a few of the short clauses over `size` variables, as a counter keeps track."""
    width, ratio, share = rng.choice([(2, 4, 0.06), (3, 7, 0.012)])
    variables, is_broken = cnf.new(size), cnf.new(ratio * size)
    for excuse in is_broken:
        cnf.add(excuse, *(rng.choice([-v, v]) for v in rng.sample(variables, width)))
    encoding = rng.choice([EncType.seqcounter, EncType.totalizer, EncType.kmtotalizer])
    cnf.count_at_most(is_broken, max(1, int(share * len(is_broken))), encoding)


def independent_set(cnf: Builder, size: int, rng: Random) -> None:
    """Choose many of `size` points on a ring, but no group of neighbours whole."""
    reach = rng.randint(size // 4, size)
    is_chosen, width = cnf.new(size), rng.randint(2, 3)
    for point in list(range(size)) * (3 if width == 2 else 9):
        others = rng.sample(range(1, max(4, reach)), width - 1)
        cnf.add(*(-is_chosen[(point + step) % size] for step in [0, *others]))
    encoding = rng.choice([EncType.seqcounter, EncType.totalizer, EncType.cardnetwrk])
    cnf.count_at_most([-x for x in is_chosen], int(0.56 * size), encoding)
