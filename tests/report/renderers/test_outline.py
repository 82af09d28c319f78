from evenmatch.report.document import Document, Figure, Picture
from evenmatch.report.plots.curves import Axis, curves
from evenmatch.report.renderers.outline import drawings, outline
from evenmatch.report.style import canvas, live_figure


def drawings_of(*pictures):
    return list(drawings(outline(Document("", "", "", [Figure("", pictures)], []))))


def test_a_picture_is_drawn_only_when_asked_for_and_only_once():
    drawn = []
    (drawing,) = drawings_of(Picture("a", "", 3, lambda value: drawn.append(value) or canvas(), {"value": 7}))
    assert drawn == []
    assert b"<svg" in drawing.image("svg") and drawing.image("svg") and drawn == [7]


def test_file_names_are_plain_and_never_the_same():
    names = ["forest Łódź F", "../up", "中文", "عربي", "A b", "a B", "a b 2", "x" * 300]
    assert [drawing.name for drawing in drawings_of(*(Picture(name, "", 3, canvas, {}) for name in names))] == [
        "forest-odz-f", "up", "figure", "figure--2", "a-b", "a-b--2", "a-b-2", "x" * 80,
    ]  # fmt: skip


def test_a_band_that_reaches_zero_runs_to_the_foot_of_a_log_axis():
    line, band = [(1, 0.01), (2, 0.1)], [(1, 0.0, 0.02), (2, 0.05, 0.1)]
    (picture,) = curves({"A": line}, ["A"], Axis("x"), Axis("y", True, "log"), "", bands={"A": band})
    (axes,) = live_figure(picture).axes
    corners = {tuple(corner) for corner in axes.collections[0].get_paths()[0].vertices}
    assert corners == {(1, axes.get_ylim()[0]), (1, 0.02), (2, 0.05), (2, 0.1)}
