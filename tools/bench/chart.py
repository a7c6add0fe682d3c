"""Bar charts for the docs, two to a row, as one SVG."""
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

PANEL_WIDTH, LABEL_WIDTH, LONGEST_BAR, LINE = 440, 160, 220, 22


@dataclass(frozen=True)
class Panel:
    title: str
    values: dict[str, float]


def bars(panel: Panel, highlight: str) -> list[str]:
    parts = [f'<text y="{LINE}" x="12" font-weight="bold">{escape(panel.title)}</text>']
    for row, (name, value) in enumerate(panel.values.items(), 2):
        y, length = row * LINE, LONGEST_BAR * value / max(panel.values.values())
        colour = "#e8590c" if name == highlight else "#868e96"
        parts += [f'<text x="{LABEL_WIDTH}" y="{y}" text-anchor="end">{escape(name)}</text>',
                  f'<rect x="{LABEL_WIDTH + 8}" y="{y - 13}" width="{length:.1f}" height="16" '
                  f'fill="{colour}"/>',
                  f'<text x="{LABEL_WIDTH + 14 + length:.1f}" y="{y}">{value:.3g}</text>']
    return parts


def draw(panels: Sequence[Panel], highlight: str) -> str:
    height = (max(len(panel.values) for panel in panels) + 2) * LINE
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL_WIDTH}" '
             f'height="{(len(panels) + 1) // 2 * height}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']
    for number, panel in enumerate(panels):
        lines += [f'<g transform="translate({number % 2 * PANEL_WIDTH} {number // 2 * height})">',
                  *bars(panel, highlight), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
