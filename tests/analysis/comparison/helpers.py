"""Small evaluations whose every count is known."""

import numpy as np
import polars as pl


def write_study(folder, people, systems, plan, seed=0, trials=4):
    """`people` maps columns to each person's value. `systems` maps a name to each person's FNMR.

    Each person has `trials` mated trials, and one non-mated trial with each of the next three people.
    """
    rng = np.random.default_rng(seed)
    n = len(next(iter(people.values())))
    ids = np.array([f"person-{number:04}" for number in range(n)])
    pl.DataFrame({"subject": ids, **people}).write_csv(folder / "roster-file.csv")
    own, near = np.repeat(np.arange(n), trials), np.repeat(np.arange(n), 3)
    probes = np.concatenate([own, near])
    references = np.concatenate([own, (near + np.tile([1, 2, 3], n)) % n])
    luck = rng.random(len(probes))
    text = f'format = 1\n{plan}\n[subjects]\npath = "roster-file.csv"\n[threshold]\nvalue = 0.5\n'
    for number, (name, fnmr) in enumerate(systems.items()):
        accepted = np.concatenate([luck[: len(own)] >= np.broadcast_to(fnmr, n)[own], luck[len(own) :] < 0.08])
        scores = np.where(accepted, 0.6, 0.1) + 0.3 * rng.random(len(probes))
        frame = pl.DataFrame({"probe_subject": ids[probes], "reference_subject": ids[references], "score": scores})
        frame.write_csv(folder / f"trial-file-{number}.csv")
        text += f'[systems."{name}".comparisons]\npath = "trial-file-{number}.csv"\n'
    (folder / "study-file.toml").write_text(text, encoding="utf-8")
    return folder / "study-file.toml"


def labels(**sizes):
    return [label for label, size in sizes.items() for _ in range(size)]


def one(frame, **where):
    (row,) = frame.filter(*(pl.col(name).eq_missing(value) for name, value in where.items())).to_dicts()
    return row
