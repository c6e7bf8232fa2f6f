"""The optimal assignment. SciPy has one too, but importing it would take 25 MB of a Pi's memory."""

import math
from collections.abc import Sequence


def associate(costs: Sequence[Sequence[float]]) -> dict[int, int]:
    """Which column each row takes, so that the sum is least. A row that takes none costs 1.

    This is the Hungarian method: each row in turn is placed along its shortest augmenting path.
    """
    wanted = {i: row.index(min(row)) for i, row in enumerate(costs) if row and min(row) < 1}
    if len(set(wanted.values())) == len(wanted):  # As a rule, no two want the same.
        return wanted
    columns = len(costs[0])
    size = columns + len(costs)  # Each further column stands for taking none.
    row_of: dict[int, int] = {}
    price = [0.0] * size

    def charge(row: int, column: int) -> float:
        return (min(costs[row][column], 1) if column < columns else 1) + price[column]

    for new in range(len(costs)):
        distance, before, settled = dict.fromkeys(range(size), math.inf), {}, {}
        row, column, offset = new, -1, 0.0
        while True:
            for other in distance:
                if (way := offset + charge(row, other)) < distance[other]:
                    distance[other], before[other] = way, column
            column = min(distance, key=distance.__getitem__)
            settled[column] = distance.pop(column)
            if column not in row_of:
                break
            row = row_of[column]
            offset = settled[column] - charge(row, column)
        for other, way in settled.items():
            price[other] += settled[column] - way
        while column >= 0:
            row_of[column], column = row_of.get(before[column], new), before[column]
    return {i: j for j, i in row_of.items() if j < columns and costs[i][j] < 1}
