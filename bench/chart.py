"""Draws speed-ups as an SVG bar chart."""

from html import escape

LEFT, WIDTH, TOP, PITCH = 260, 390, 44, 26


def bar_chart(title: str, speed_ups: dict[str, float]) -> str:
    """A bar for each entry, with a line where both sides are level."""
    unit = WIDTH / max(1.0, *speed_ups.values())
    bottom = TOP + PITCH * len(speed_ups)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{bottom + 26}"'
        ' font-family="sans-serif" font-size="14" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, speed_up) in enumerate(speed_ups.items()):
        y, length = TOP + PITCH * row, speed_up * unit
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="18" fill="#2a7ab9"/>',
            f'<text x="{LEFT + length + 6:.0f}" y="{y + 14}">{speed_up:.2f}&#215;</text>',
        ]
    level = f"{LEFT + unit:.0f}"
    parts += [
        f'<path d="M{level} {TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{level}" y="{bottom + 16}" text-anchor="middle">the peer</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)
