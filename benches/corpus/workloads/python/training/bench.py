"""Trains a profile. It shares no code with the script that is timed."""

import heapq
import json
import math
import random
import re
from collections.abc import Iterator

rng = random.Random(7)


def queens(size: int, placed: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    if len(placed) == size:
        yield placed
    for column in range(size):
        if all(abs(column - c) not in (0, len(placed) - row) for row, c in enumerate(placed)):
            yield from queens(size, (*placed, column))


def steps(n: int) -> int:
    return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)


class Town:
    def __init__(self, number: int) -> None:
        self.name = f"town-{number}"
        self.roads = {rng.randrange(6000): rng.random() for _ in range(4)}


def distances(towns: list[Town]) -> dict[int, float]:
    found: dict[int, float] = {}
    queue = [(0.0, 0)]
    while queue:
        distance, at = heapq.heappop(queue)
        if at not in found:
            found[at] = distance
            for to, length in towns[at].roads.items():
                heapq.heappush(queue, (distance + length, to))
    return found


print("queens", sum(1 for _ in queens(7)))
print("collatz", max(steps(n) for n in range(1, 2500)))
towns = [Town(number) for number in range(6000)]
report = json.dumps({towns[at].name: [round(far, 2), at] for at, far in distances(towns).items()})
print("towns", sorted(json.loads(report))[:2], len(re.sub(r"-(\d+)7\b", r"\1", report)))
print("choices", math.comb(9000, 4000) * math.factorial(2000) % (10**400 + 7) % 1000)
