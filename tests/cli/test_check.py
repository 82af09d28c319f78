import matplotlib.image
import numpy as np
import polars as pl

import evenmatch


def test_a_complaint_is_made_once(cli, tmp_path):
    plan = evenmatch.init(out=tmp_path / "plan.toml")
    said = " ".join(cli("check", plan).stdout.partition("you should do")[0].split())
    gaps = evenmatch.check(plan).conformance.filter(level="shall", status="unmet")
    assert all(requirement in said for requirement in gaps["id"])
    assert said.count("Placeholders still stand for") == said.count("The plan has no date") == 1


def test_the_test_plan_has_the_logo(tmp_path):
    matplotlib.image.imsave(tmp_path / "logo.png", np.zeros((4, 4)))
    plan = evenmatch.init(out=tmp_path / "plan.toml")
    plan.write_text(plan.read_text(encoding="utf-8") + '[report]\nlogo = "logo.png"\n', encoding="utf-8")
    evenmatch.check(plan).write(tmp_path / "out", ["html"])
    assert "data:image/png" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_frame_of_vectors_stands_for_a_path():
    vectors = pl.DataFrame({"subject": list("aabb"), "vector": np.array([[1, 0], [1, 0.1], [0, 1], [1, 0.2]])})
    plan = {"format": 1, "threshold": {"value": 0.5}, "systems": {"v": {"embeddings": {"path": vectors}}}}
    assert len(evenmatch.check(plan).conformance)
    rates = evenmatch.evaluate(plan, skip=["scores", "sweep", "robustness"]).rates
    assert rates.filter(metric="fnmr").select("errors", "trials").rows() == [(1, 2)]  # Only b's two are unlike.
