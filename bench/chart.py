"""Draws ctxkeep's cost as a share of the plain design's, as SVG."""

_LEFT, _UNIT, _ROW = 250, 190, 30


def svg(ratios: dict[str, float]) -> str:
    height = _ROW * len(ratios) + 62
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}"'
        ' font-family="sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Cost of ctxkeep over that of one in-process'
        " trigram table (less is better)</text>",
        f'<path d="M{_LEFT + _UNIT} 32V{height - 24}" stroke="#555" stroke-dasharray="3"/>',
        f'<text x="{_LEFT + _UNIT}" y="{height - 8}" text-anchor="middle">equal</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top, width = 38 + _ROW * row, round(_UNIT * ratio)
        colour = "#2a7ab0" if ratio <= 1 else "#c9772b"
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 15}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{width}" height="20" fill="{colour}"/>',
            f'<text x="{_LEFT + width + 6}" y="{top + 15}">{ratio:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
