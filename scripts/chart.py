#!/usr/bin/env python3
"""Draw the README's table of speed-ups as docs/speed.svg.

scripts/chart.py [--check]

With --check, fail if the chart is not that of the table.
"""

import sys
from html import escape
from math import ceil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHART = ROOT / "docs" / "speed.svg"
TITLE = "Speed-up over stock Wasmtime with the same settings"
COLOURS = ["#1f6fd0", "#d9730d", "#2a9d6a", "#8a5cc2"]
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 170, 50, 62, 17, 14


def read_table() -> tuple[list[str], dict[str, list[str]]]:
    """The settings, and each suite's figures: the first table under the heading Speed."""
    section = (ROOT / "README.md").read_text().split("\n## Speed\n")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    head, _, *rows = ([cell.strip() for cell in row.split("|")[1:-1]] for row in table.split("\n"))
    plain = [row[0].replace("[", "").split("](")[0] for row in rows]
    return head[1:], {name: row[1:] for name, row in zip(plain, rows, strict=True)}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(settings: list[str], suites: dict[str, list[str]]) -> str:
    most = ceil(max(float(cell) for row in suites.values() for cell in row if cell))
    scale, bars, y = (WIDTH - LEFT - RIGHT) / most, [], TOP
    for column, setting in enumerate(settings):
        bars.append(text(LEFT - 8, y + 13, setting, 'text-anchor="end"'))
        for colour, row in zip(COLOURS, suites.values(), strict=False):
            if row[column]:
                length = float(row[column]) * scale
                size = f'width="{length:.0f}" height="{BAR - 2}"'
                bars.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{colour}"/>')
                bars.append(text(LEFT + length + 5, y + 12, f"{row[column]}x"))
                y += BAR
        y += GAP
    parts = [text(12, 22, TITLE, 'font-size="15" font-weight="bold"')]
    for place, (colour, suite) in enumerate(zip(COLOURS, suites, strict=False)):
        x = LEFT + 150 * place
        parts.append(f'<rect x="{x}" y="35" width="11" height="11" fill="{colour}"/>')
        parts.append(text(x + 16, 45, suite))
    stock = LEFT + scale
    parts += bars
    parts.append(f'<path d="M{stock:.0f} {TOP - 5}V{y - 8}" stroke="#222" stroke-dasharray="3"/>')
    parts.append(text(stock, y + 6, "stock", 'text-anchor="middle"'))
    frame = f'viewBox="0 0 {WIDTH} {y + 16}" width="{WIDTH}" font-family="sans-serif"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-size="12" fill="#222">'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, f"<title>{TITLE}</title>", ground, *parts, "</svg>\n"])


if __name__ == "__main__":
    chart = draw(*read_table())
    if sys.argv[1:] == ["--check"]:
        sys.exit(0 if CHART.read_text() == chart else "run scripts/chart.py: the table has changed")
    if sys.argv[1:]:
        sys.exit(__doc__)
    CHART.write_text(chart)
