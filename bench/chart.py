"""Draws the README's chart."""

from html import escape

LABELS, BARS, ROW = 420, 330, 26
STYLE = "text{font:13px sans-serif;fill:#222}rect{fill:#2a7ab0}.peer{fill:#aaa}.page{fill:#fff}"


def draw(rows):
    """Each row is a title, and how many times as fast as the peer it is."""
    unit, width, height = (
        BARS / max(times for _, times in rows),
        LABELS + BARS + 60,
        ROW * (len(rows) + 1),
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height + 8}">',
        f'<style>{STYLE}</style><rect class="page" width="100%" height="100%"/>',
        f'<text x="{LABELS}" y="17">Samples a second, with the peer (grey) as 1</text>',
    ]
    for number, (title, times) in enumerate(rows, start=1):
        top = number * ROW
        parts += [
            f'<text x="{LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{times * unit:.0f}" height="14"/>',
            f'<rect class="peer" x="{LABELS}" y="{top + 14}" width="{unit:.0f}" height="6"/>',
            f'<text x="{LABELS + times * unit + 6:.0f}" y="{top + 13}">{times}&#215;</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
