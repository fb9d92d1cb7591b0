"""The validation page's figure, as SVG in the site's colours, so that it follows the theme."""

import math

FLOOR = 0.93
WIDTH, LEFT, RIGHT, TOP, ROW = 700, 185, 688, 56, 30
COLOURS = ["orange", "blue", "green"]
SHAPES = ["m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m-2.7-2.7h5.4v5.4h-5.4z", "m0-3.6l3.5 6.2h-7z"]


def text(x, y, words, anchor="middle", colour="ink"):
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="var(--{colour})">{words}</text>'


def line(path, colour, dashes="none"):
    return f'<path d="{path}" stroke="var(--{colour})" stroke-dasharray="{dashes}"/>'


def marks(points, kind):
    paint = f'fill="var(--{COLOURS[kind]})" fill-opacity="0.8"'
    return f'<path {paint} d="{"".join(f"M{x:.1f} {y:.0f}{SHAPES[kind]}" for x, y in points)}"/>'


def figure(coverage, sizes):
    """A line for each model and a mark for each study. `coverage` has levels model and patients."""
    lowest = 5 * math.floor(20 * min(coverage.min(), 0.9))
    models = coverage.index.unique("model")
    bottom = TOP + ROW * len(models)

    def x(percent):
        return LEFT + (RIGHT - LEFT) * (percent - lowest) / (100 - lowest)

    parts = [text(x(tick), bottom + 18, tick, colour="muted") for tick in range(lowest, 101, 5)]
    parts += [
        text((LEFT + RIGHT) / 2, bottom + 40, "95% intervals that held the truth (%)"),
        line(f"M{x(95):.1f} {TOP - 6}V{bottom}", "ink"),
        line(f"M{x(100 * FLOOR):.1f} {TOP - 6}V{bottom}", "muted", "4 3"),
        text(x(95), TOP - 12, "95"),
        text(x(100 * FLOOR), TOP - 12, f"{100 * FLOOR:.0f}", colour="muted"),
    ]
    for row, model in enumerate(models):
        parts.append(text(0, TOP + ROW * (row + 0.5) + 5, model, "start"))
        parts.append(line(f"M0 {TOP + ROW * (row + 1)}H{RIGHT}", "rule"))
    for kind, size in enumerate(sizes):
        own = coverage.xs(size, level="patients")
        rows = models.get_indexer(own.index.get_level_values("model"))
        points = zip(x(100 * own), TOP + ROW * (rows + 0.5) + 8 * (kind - 1), strict=True)
        parts.append(marks([*points, (LEFT + 120 * kind, 11)], kind))
        parts.append(text(LEFT + 120 * kind + 10, 16, f"{size} patients", "start"))
    description = (
        f"Coverage by model. {(coverage >= FLOOR).sum()} of {len(coverage)} results are "
        f"{FLOOR:.0%} or more, and the lowest is {coverage.min():.1%}. The tables give each."
    )
    style = f"font: 14px var(--sans); width: 100%; max-width: {WIDTH * 1.1:.0f}px"
    head = f'<svg viewBox="0 0 {WIDTH} {bottom + 48}" role="img" style="{style}"'
    return "\n".join([f'{head} aria-label="{description}">', *parts, "</svg>"])
