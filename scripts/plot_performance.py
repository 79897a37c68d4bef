"""Draw docs/pictures/race.svg from the first table of docs/performance.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
MARKERS = {"Hand-written": "o", "Heat": "s", "DTensor": "^"}


def first_table(text):
    block = next(block for block in text.split("\n\n") if block.startswith("|"))
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in block.split("\n")
    )
    return [dict(zip(head, row, strict=True)) for row in rows]


def ratio(row, entrant):
    is_timed = row[entrant].replace(".", "").isdigit()
    return float(row[entrant]) / float(row["dndarray"]) if is_timed else float("nan")


if __name__ == "__main__":
    rows = first_table((DOCS / "performance.md").read_text(encoding="utf-8"))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dndarray"})
    figure, axes = plt.subplots(figsize=(7, 7), layout="constrained")
    for entrant, marker in MARKERS.items():
        ratios = [ratio(row, entrant) for row in rows]
        axes.plot(ratios, [row["Job"] for row in rows], marker, label=entrant)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="Time over dndarray's; left of the line, dndarray loses")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.legend()
    figure.savefig(DOCS / "pictures" / "race.svg", metadata={"Date": None, "Creator": None})
