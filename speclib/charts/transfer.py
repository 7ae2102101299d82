"""A transfer test's matrix, its scores, and what chance does."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from speclib.charts.style import ACCENT, HEIGHT, MAIN, MUTED, PALETTE, WIDTH, colours
from speclib.spectra import Floats

VERDICT_COLOURS = {
    "model_transfers": "#4DBF9F",
    "needs_offset": "#B3E2CD",
    "bands_transfer": "#7CC4EE",
    "any_bands_do": "#F5E98A",
    "too_few_bands": "#E3B5D0",
    "no_transfer": "#EE9A62",
    "undecided": "#E4E4E4",
    "no_signal": "#B0B0B0",
}
VERDICT_CELLS = {
    "model_transfers": ("Works as it is", "frozen"),
    "needs_offset": ("Correct its offset", "frozen_debiased"),
    "bands_transfer": ("Keep bands, refit", "refit"),
    "any_bands_do": ("Refit: any bands do", "refit"),
    "too_few_bands": ("Too few bands", "refit"),
    "no_transfer": ("Bands fall short", "refit"),
    "undecided": ("Too few samples", "refit"),
    "no_signal": ("Not predictable", "own"),
}
"""Each verdict in a grower's words, and the score that decides it."""
SCORE_NAMES = {
    "frozen": "source's model",
    "frozen_debiased": "offset corrected",
    "refit": "source's bands, refitted",
    "own": "own bands",
    "full": "all bands",
}
LOWEST_SHOWN = -0.5
"""A model that does not transfer can score -100, which would flatten the rest."""


def transfer_matrix(table: pl.DataFrame, metric: str, field: str, score: str | None = None) -> alt.LayerChart:
    """From the columns `source`, `target`, `verdict`, `sentence` and the scores. Coloured by `score`, or by verdict."""

    def shown(value: float | None) -> str:
        return "–" if value is None else f"{value:.2f}" if value > -10 else f"{value:.0f}"

    def label(row: Mapping[str, Any]) -> str:
        words, deciding = VERDICT_CELLS[row["verdict"]]
        against = ("full", "all") if row["verdict"] == "too_few_bands" else ("own", "own")
        beside = "" if deciding == "own" else f" ({against[1]}: {shown(row[against[0]])})"
        return f"{words}\n{shown(row[deciding])}{beside}"

    labels = [shown(row[score]) if score else label(row) for row in table.iter_rows(named=True)]
    base = alt.Chart(table.with_columns(label=pl.Series(labels))).encode(
        alt.X("target:N", title=f"Tried on {field}", axis=alt.Axis(orient="top", labelAngle=0, labelLimit=110)),
        alt.Y("source:N", title=["Learnt from", field]),
        tooltip=["source:N", "target:N", "sentence:N"],
    )
    if score:
        scale = alt.Scale(domain=[0, 1], range=["#F4F4F4", VERDICT_COLOURS["model_transfers"]], clamp=True)
        colour = alt.Color(f"{score}:Q", title=metric, scale=scale)
        subtitle = [f"{metric}: {SCORE_NAMES.get(score, score)}"]
    else:
        scale = alt.Scale(domain=list(VERDICT_COLOURS), range=list(VERDICT_COLOURS.values()))
        colour = alt.Color("verdict:N", scale=scale, legend=None)  # Each cell names its own verdict.
        subtitle = [
            f"{metric} of the model in a green cell, else of its bands once refitted.",
            "In brackets: with the target's own bands, or with all bands.",
        ]
    layers = [
        base.mark_rect(stroke="white", strokeWidth=2).encode(color=colour),
        base.mark_text(color="black", lineBreak="\n", dy=0 if score else -6).encode(text="label:N"),
    ]
    return alt.LayerChart(
        layer=layers, width=alt.Step(112), height=alt.Step(46), title=alt.Title(" ", subtitle=subtitle)
    )


def pair_scores(pairs: Sequence[Mapping[str, Any]], metric: str) -> alt.LayerChart:
    """Each pair's scores with their bounds, over the range of random bands. `pairs` are those of the JSON document."""
    points, ranges = [], []
    for pair in pairs:
        name = f"{pair['source']} → {pair['target']}"
        if chance := pair["random_percentiles"]:
            ranges.append({"pair": name, "lower": chance["5"], "upper": chance["95"]})
        for key, label in SCORE_NAMES.items():
            if pair[key] is not None:
                lower, upper = pair["intervals"][key]
                points.append({"pair": name, "model": label, "score": pair[key], "lower": lower, "upper": upper})
    lowest = min(point["score"] for point in points)
    scale = alt.Scale(domain=[max(LOWEST_SHOWN, min(0, lowest - 0.05)), 1], clamp=True, nice=False)
    x, y = alt.X("lower:Q", title=metric, scale=scale), alt.Y("pair:N", title=None, axis=alt.Axis(labelLimit=320))
    order = list(SCORE_NAMES.values())
    base = alt.Chart(pl.DataFrame(points)).encode(
        y=y, yOffset=alt.YOffset("model:N", sort=order), color=colours("model", None, domain=order)
    )
    tooltip = ["pair:N", "model:N", alt.Tooltip("score:Q", format=".3f")]
    layers = [
        alt.Chart(alt.InlineData(values=ranges)).mark_bar(color=MUTED, opacity=0.3).encode(x, y, x2="upper:Q"),
        base.mark_rule().encode(x, x2="upper:Q"),
        base.mark_circle(size=45, opacity=1).encode(x="score:Q", tooltip=tooltip),
    ]
    subtitle = "Lines: 90% bounds. Grey: the middle 90% of random bands."
    if lowest < LOWEST_SHOWN:
        subtitle += f" Scores below {LOWEST_SHOWN} sit at the edge."
    return alt.LayerChart(layer=layers, width=WIDTH, height=44 * len(pairs), title=alt.Title(" ", subtitle=subtitle))


def against_chance(random: Floats, permuted: Floats, marks: Mapping[str, float], metric: str) -> alt.LayerChart:
    """Histograms of chance's scores, with a line at each of `marks` (by the keys of `SCORE_NAMES`)."""
    draws = {"random bands": random, "chosen on a permuted response": permuted}
    everything = np.r_[random, permuted]
    ends = np.r_[np.percentile(everything, [1, 100]) if len(everything) else [], list(marks.values())]
    edges = np.linspace(ends.min() - 0.005, ends.max() + 0.005, 41)
    bars = [
        {"kind": kind, "start": start, "stop": stop, "share": count / len(scores)}
        for kind, scores in draws.items()
        if len(scores)
        for start, stop, count in zip(edges, edges[1:], np.histogram(scores.clip(edges[0]), edges)[0], strict=False)
    ]
    lines = {"kind": [SCORE_NAMES[name] for name in marks], "start": list(marks.values())}
    scale = alt.Scale(domain=[*draws, *map(SCORE_NAMES.get, marks)], range=[MUTED, PALETTE[1], ACCENT, MAIN])
    colour = alt.Color(
        "kind:N",
        title=None,
        scale=scale,
        legend=alt.Legend(labelLimit=240, orient="top", columns=alt.ExprRef("width < 420 ? 1 : 2")),
    )
    x = alt.X("start:Q", title=f"{metric} on the target", scale=alt.Scale(zero=False, nice=False))
    y = alt.Y("share:Q", title="Share of draws", stack=None, axis=alt.Axis(format="%"))
    layers = [
        alt.Chart(pl.DataFrame(bars)).mark_rect(opacity=0.55).encode(x, y, colour, x2="stop:Q", y2=alt.datum(0)),
        alt.Chart(pl.DataFrame(lines)).mark_rule(size=2).encode(x, colour),
    ]
    return alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT + 40)


def bands_to_buy(guide: Mapping[str, Any], field: str) -> alt.LayerChart:
    """The error against the number of bands, beside its rivals. `guide` is that of the JSON document."""
    count, ranges = len(guide["bands"]), {"whole": "chosen on the others", "cheap": "the same, within 400 to 1,000 nm"}
    curve = [
        {"kind": ranges[row["range"]], "n_bands": row["n_bands"], "ratio": row["over_full"]}
        | {"name": ", ".join(f"{nm:g}" for nm in row["bands"]) + " nm"}
        for row in guide["by_count"]
    ] or [{"kind": "the given bands", "n_bands": count, "ratio": guide["by_pls"]["over_full"], "name": ""}]
    points = [{"kind": "random bands", "n_bands": count, "ratio": guide["random"]["over_full"], "name": "random"}]
    points += [
        {"kind": "stock cameras", "n_bands": row["n_bands"], "ratio": row["over_full"], "name": row["camera"]}
        for row in guide["cameras"]
    ]
    kinds = dict(zip(dict.fromkeys(row["kind"] for row in curve), (MAIN, PALETTE[2]), strict=False))
    kinds |= {"random bands": MUTED, "stock cameras": ACCENT}
    most = max(row["n_bands"] for row in curve + points)
    x = alt.X("n_bands:Q", title="Bands", scale=alt.Scale(domain=[0.5, most + 0.5], nice=False))
    x = x.axis(tickMinStep=1, format="d")
    y = alt.Y("ratio:Q", title="Error over that of the whole spectrum", scale=alt.Scale(zero=False, padding=12))
    legend = alt.Legend(labelLimit=260, orient="bottom", columns=alt.ExprRef("width < 420 ? 1 : 2"))
    colour = alt.Color(
        "kind:N", title=None, scale=alt.Scale(domain=list(kinds), range=list(kinds.values())), legend=legend
    )
    shapes = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross"]
    shape = alt.Shape("name:N", title=None, scale=alt.Scale(domain=[row["name"] for row in points], range=shapes))
    tooltip = ["name:N", alt.Tooltip("ratio:Q", format=".2f")]
    whole = alt.Chart(pl.DataFrame({"ratio": [1.0], "name": ["whole spectrum"]})).encode(y=y)
    layers = [
        whole.mark_rule(strokeDash=[5, 3], color=MUTED),
        whole.mark_text(align="left", x=4, dy=-7, color=MUTED).encode(text="name:N"),
        alt.Chart(pl.DataFrame(curve)).mark_line(point=True).encode(x, y, colour, tooltip=tooltip),
        alt.Chart(pl.DataFrame(points)).mark_point(size=90, opacity=1).encode(x, y, colour, shape, tooltip=tooltip),
    ]
    subtitle = f"PLS on held-out plants of a {field} that had no say in the bands. Lower is better."
    return alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT, title=alt.Title(" ", subtitle=subtitle))
