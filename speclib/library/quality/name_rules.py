"""Ids and names that do not match, or nearly do."""

import re
import unicodedata
from collections.abc import Iterator

import polars as pl

from speclib.library.loading.groups import loose_id
from speclib.library.quality.findings import found
from speclib.library.queries.records import SAMPLE, Records
from speclib.library.storage import frames
from speclib.schemas.tables import LAB_VALUES

NAMED = ("species", "cultivar", "organ", "stage", "season", "site", "treatment", "instrument", "scale", "presentation")


def plain(name: str) -> str:
    """A name without letter case, accents, spaces and punctuation. Signs and decimal points mean something."""
    text = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    text = re.sub(r"(?<=\d)[\W_]+(?=\d)", "\0", re.sub(r"^\s*-|-\s*$", "\1", text))
    return re.sub(r"[^\w+\0\1]|_", "", text)


def _with_a_slip(name: str) -> Iterator[str]:
    """The name with one letter left out of a long word. Two names a slip of the finger apart share one of these."""
    for word in re.finditer(r"[^\W\d_]{5,}", name):
        for letter in range(word.start() + 1, word.end()):
            yield plain(name[:letter] + name[letter + 1 :])


def _near_names(rows: pl.DataFrame, field: str) -> pl.DataFrame:
    counts = rows.group_by("name", maintain_order=True).agg(pl.col("len").sum(), pl.col("dataset").last())
    commonest: dict[str, tuple[str, int]] = {}
    misses = []
    for name, count, dataset in counts.sort("len", descending=True, maintain_order=True).rows():
        forms = [plain(name), *(_with_a_slip(name) if field in ("species", "cultivar", "site") else ())]
        if like := next((commonest[form] for form in forms if form in commonest), None):
            reason = f'{field} "{name}" ({count:,} times) looks like "{like[0]}" ({like[1]:,} times).'
            misses.append((dataset, f"{field}={name}", reason))
        else:
            commonest |= dict.fromkeys(forms, (name, count))
    misses_frame = pl.DataFrame(misses, dict.fromkeys(["dataset", "name", "why"], pl.String), orient="row")
    return found(misses_frame, "name", "near_miss_name", "name", pl.col("why"))


def names_in(records: Records) -> list[pl.DataFrame]:
    """How often each dataset has each name in each field."""
    return [
        rows.group_by("dataset", name=field, maintain_order=True).len().drop_nulls().with_columns(field=pl.lit(field))
        for rows in (records.stored_samples, records.stored_scans)
        for field in NAMED
        if field in rows and rows[field].count()
    ]


def near_names(names: pl.DataFrame) -> list[pl.DataFrame]:
    return [_near_names(rows, rows["field"][0]) for rows in names.partition_by("field")]


def _near_ids(samples: pl.DataFrame) -> pl.DataFrame:
    """Ids alike but for case and spaces; and, where one has only scans and one only lab values, alike in any way."""
    ids = pl.col("sample_id")
    samples = samples.with_columns(strict=ids.str.to_lowercase().str.replace_all(r"\s", ""))
    twins = samples.clear() if samples["strict"].n_unique() == len(samples) else samples
    twins = twins.filter(pl.len().over("dataset", "strict") > 1).sort(~pl.col("scanned"), maintain_order=True)
    lone = samples.filter(~pl.col("scanned") | ~pl.col("analysed")).with_columns(loose=loose_id(ids))
    pairs = [
        left.join(right.unique(["dataset", key], keep="first"), on=["dataset", key], maintain_order="left")
        for key, left, right in (
            ("loose", lone.filter(~pl.col("scanned")), lone.filter("scanned")),
            ("strict", twins, twins),
        )
    ]
    near = (
        frames.stack(pairs).filter(pl.col("sample_id") != pl.col("sample_id_right")).unique(SAMPLE, maintain_order=True)
    )
    return found(near, "sample", "near_miss_id", "sample_id", pl.format('Looks like "{}".', "sample_id_right"))


def unmatched(records: Records) -> list[pl.DataFrame]:
    """Samples that lack scans or lab values. A dataset that has none at all makes one finding."""
    samples = records.matches
    findings = [_near_ids(samples)]
    for rule, has, lacks, what in (
        ("no_spectra", "analysed", "scanned", "scan"),
        ("no_lab_values", "scanned", "analysed", "lab value"),
    ):
        lacking = samples.with_columns(some=pl.col(lacks).any().over("dataset")).filter(pl.col(has) & ~pl.col(lacks))
        findings.append(found(lacking.filter("some"), "sample", rule, "sample_id", f"Has no {what}."))
        whole = lacking.filter(~pl.col("some")).group_by("dataset", maintain_order=True).agg(value=pl.len())
        findings.append(
            found(whole, "dataset", rule, "dataset", pl.format(f"None of {{}} samples has a {what}.", "value"))
        )
    pools = records.read(LAB_VALUES).drop_nulls("pool_id").select("dataset", "pool_id").unique(maintain_order=True)
    empty = frames.matching(pools, records.stored_samples, ["dataset", "pool_id"], keep=False)
    findings.append(found(empty, "pool", "no_spectra", "pool_id", pl.format('Pool "{}" has no members.', "pool_id")))
    return findings
