"""Small made-up results, and a small study on disk."""

import io
import json
from html.parser import HTMLParser

import numpy as np
import polars as pl

from evenmatch.plan.model import Plan
from evenmatch.report.render import render as render_view
from evenmatch.report.renderers.html import summary_html
from evenmatch.report.terminal import print_summary
from evenmatch.report.view import View
from evenmatch.result.model import Provenance, Results
from evenmatch.result.rates import DifferentialRow, RateRow

HOSTILE = [
    "<script>alert(1)</script>", "=1+1", "$5 and $6", "#import", "_other", "[bold]x[/bold]", "a\x1b[31m\x07b",
    "عربي", "中文", '"q" & *b* @r \\', "{{ 7*7 }}",
]  # fmt: skip


def made(*rows, **plan):
    settings = {
        "format": 1, "variables": {"g": {}}, "threshold": {"value": 0.5},
        "systems": {"s": {"comparisons": {"path": "scores.csv"}}},
    }  # fmt: skip
    results = Results(
        provenance=Provenance(version="1", created="2026-01-02T03:04:05Z"),
        plan=Plan.model_validate(settings | plan),
    )
    results.add(rows)
    return results


def rate(group, estimate, **columns):
    given = {"subjects": 200, "trials": 10_000, "lower": estimate / 2, "upper": estimate * 2 or 0.001}
    given["reason"] = "too_few_subjects" if columns.get("withheld") else None
    return RateRow(
        system="s", variable=group and "g", group=group, metric="fnmr", errors=round(estimate * 10_000),
        estimate=estimate, **(given | columns),
    )  # fmt: skip


def gap(measure, group, versus, span, significant, **columns):
    estimate, lower, upper = span
    return DifferentialRow(
        system="s", variable="g", metric="fnmr", measure=measure, group=group, versus=versus,
        estimate=estimate, lower=lower, upper=upper, significant=significant, **columns,
    )  # fmt: skip


class _Words(HTMLParser):
    def __init__(self):
        super().__init__()
        self.parts, self.tags, self._in_style = [], [], False

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._in_style = tag == "style"

    def handle_data(self, data):
        if not self._in_style:
            self.parts.append(data)


def parsed(html):
    parser = _Words()
    parser.feed(html)
    return parser


def words_of(html):
    return " ".join(" ".join(parsed(html).parts).split())


def two_groups(significant, **columns):
    """B has four times the rate of A, in rows that put A first."""
    return [
        *(rate(None, 0.025), rate("A", 0.01), rate("B", 0.04)),
        gap("difference", "A", "B", (-0.03, -0.05, -0.01), significant, higher="B"),
        gap("ratio", "A", "B", (0.25, 0.125, 0.5), significant, higher="B", **columns),
    ]


def first_page(results):
    return words_of(summary_html(results))


def render(results, formats, **options):
    return render_view(View(results), formats, **options)


def html_of(results):
    return render(results, ["html"])["report.html"].decode()


def terminal_of(results):
    stream = io.StringIO()
    print_summary(View(results), stream)
    return " ".join(stream.getvalue().split())


def write_study(folder, groups, *, systems=1, people=24, plan=""):
    """Synthetic 1:1 scores in which the first group is rejected far more often. Gives the plan's path."""
    random = np.random.default_rng(0)
    n = len(groups) * people
    group = np.arange(n) // people
    pl.DataFrame({"subject": range(n), "g": [groups[index] for index in group]}).write_parquet(
        folder / "people.parquet"
    )
    probe = np.repeat(np.arange(n), 30)
    near = group[probe] * people + random.integers(people, size=probe.size)
    reference = np.choose(np.arange(probe.size) % 3, [probe, near, random.integers(n, size=probe.size)])
    text = f'format = 1\n{plan}\n[subjects]\npath = "people.parquet"\n'
    text += "[variables.g]\n[threshold]\ntarget_fmr = 0.02\n"
    for index in range(systems):
        score = random.normal(size=probe.size) + (probe == reference) * np.where(group[probe] == 0, 2.3, 3.8)
        frame = pl.DataFrame({"probe_subject": probe, "reference_subject": reference, "score": score})
        frame.write_parquet(folder / f"s{index}.parquet")
        name = json.dumps(f"{groups[0]} {index}", ensure_ascii=False)
        text += f'[systems.{name}.comparisons]\npath = "s{index}.parquet"\n'
    (folder / "plan.toml").write_text(text, encoding="utf-8")
    return folder / "plan.toml"
