"""The results as Markdown tables."""

from typing import Any, TypeAlias

from twlive.training.report import markdown_table

Row: TypeAlias = dict[str, Any]
Results: TypeAlias = dict[str, list[Row]]

_TABLES = {
    "table_2": ("Table II: SSIM of a walker, by wall and frames", "frames"),
    "table_3": ("Table III: NMSE of a walker, by wall and frames", "frames"),
    "table_4": ("Table IV: a walker behind the reinforced wall, by aspect", "aspect"),
    "table_6": (
        "Table VI: people standing before a Walabot, by training share",
        "training_percent",
    ),
}

_LEGEND = """\
All figures but the paper's are simulated. Each arrow runs from before denoising to after. Black,
mean and ridge are the controls: a black image, the mean training image and ridge regression. The
floor is a second clear capture. The last three columns test on people kept out of training.
"""


def markdown(results: Results) -> str:
    parts = [_LEGEND]
    for table, (title, column) in _TABLES.items():
        parts.append(_table(title, [_scores(row, column) for row in results[table]]))
    parts.append(_table("What the paper did not test", [_checks(row) for row in results["checks"]]))
    parts.append(_table("Hidden nodes and mappings", results["sweep"]))
    return "\n".join(parts)


def _scores(row: Row, column: str) -> Row:
    paper, seen, held_out = row["paper"], row["seen"], row["held_out"]
    return {
        **{name: row[name] for name in ("wall", column, "metric")},
        "paper": f"{paper['before']:.2f} → {paper['after']:.2f}",
        "here": _change(seen["before"], seen["after"]),
        **{name: seen[name] for name in ("black", "mean", "ridge", "floor") if name in seen},
        "new people": _change(held_out["before"], held_out["after"]),
        **{f"their {name}": held_out[name] for name in ("mean", "ridge")},
    }


def _checks(row: Row) -> Row:
    return {
        "model": row["case"],
        "empty room's peak (a person's is 1)": row["empty_room_peak"],
        "NMSE, no wall": _change(row["no_wall_before"], row["no_wall_after"]),
        "NMSE, two people": _change(row["two_people_before"], row["two_people_after"]),
    }


def _change(before: float, after: float) -> str:
    return f"{before:.3f} → {after:.3f}"


def _table(title: str, rows: list[Row]) -> str:
    cells = [[_text(value) for value in row] for row in (rows[0], *map(dict.values, rows))]
    return f"### {title}\n\n{markdown_table(cells)}\n"


def _text(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value).replace("_", " ")
