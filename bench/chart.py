"""Draws the README's chart."""

from html import escape

LABELS, BARS, BAR, TOP = 190, 480, 15, 58
SERIES = {"no cache": "#a9cde8", "first epoch, cached": "#4f9bcf", "later epochs": "#174f7c"}
STYLE = "text{font:13px sans-serif;fill:#222}.peer{font-size:12px;fill:#666}"


def text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}"{attributes}>{escape(words)}</text>'


def bar(x, y, width, colour):
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'


def draw(groups):
    """Each group is a title, its peer's name, and a speed-up for each of the series."""
    unit = BARS / max(max(gains) for _, _, gains in groups)
    group_height = BAR * (len(SERIES) + 1)
    size = f'width="{LABELS + BARS + 60}" height="{TOP + group_height * len(groups)}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>',
        text(LABELS, 20, "How many times as fast as the peer, on real footage and 2 cores"),
    ]
    for number, (name, colour) in enumerate(SERIES.items()):
        left = LABELS + number * 160
        parts += [bar(left, 31, BAR, colour), text(left + BAR + 5, 42, name)]
    for number, (title, peer, gains) in enumerate(groups):
        top, at_end = TOP + number * group_height, ' text-anchor="end"'
        parts.append(text(LABELS - 10, top + 18, title, at_end))
        parts.append(text(LABELS - 10, top + 34, f"beside {peer}", f'{at_end} class="peer"'))
        for place, (gain, colour) in enumerate(zip(gains, SERIES.values(), strict=True)):
            y = top + place * BAR
            parts.append(bar(LABELS, y, gain * unit, colour))
            parts.append(text(LABELS + gain * unit + 5, y + 11, f"{gain:.1f}"))
    return "\n".join([*parts, "</svg>\n"])
