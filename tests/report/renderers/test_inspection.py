"""The page of an inspection, made from frames that are written out here."""

import io
import wave
from base64 import b64decode

import numpy as np
import polars as pl
import pytest
from PIL import Image

from evenmatch.report.inspection.media import MediaFolder
from evenmatch.report.inspection.page import inspection_page
from evenmatch.report.inspection.tables import spread_of_errors, worst_of_each_group
from evenmatch.result.inspection import GroupColumns, InspectedCases


def cases(errors):
    """People with these numbers of errors. The last is alone in a group, and the first two are a suspect pair."""
    ids = [f"p{number}" for number in range(len(errors))]
    people = pl.DataFrame({"subject": ids, "errors": errors, "site": ["large"] * (len(ids) - 1) + ["small"]})
    people = people.with_columns(system=pl.lit("a"), trials=5000, suspect=False)
    people = people.with_columns(mated_trials="trials", false_non_matches="errors")
    samples = people.clear().with_columns(sample="subject", other="subject")
    pairs = people.head(1).with_columns(other=pl.lit("p1"), other_site="site", mean_score=0.9, suspect=True)
    return InspectedCases(None, people, samples, pairs, {"site": GroupColumns("site", "other_site")}, {"a": []})


@pytest.fixture
def media(tmp_path):
    folder = tmp_path / "media"
    (folder / "p0").mkdir(parents=True)
    (folder / "p1").mkdir()
    Image.new("RGB", (40, 30), "red").save(folder / "p0" / "a.png")
    Image.fromarray(np.tile(np.arange(0, 64000, 100, dtype=np.uint16), (480, 1))).save(folder / "p1" / "b.TIF")
    with wave.open(str(folder / "p1" / "c.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(2_000_000))
    found = MediaFolder(folder)
    found.room = 10**7
    return found


def test_a_sample_is_found_by_its_path_or_stem(media, tmp_path):
    for name in ("p0/a.png", "p0/a", "a.png", "a", "p0\\a.png", str(tmp_path / "media/p0/a.png")):
        assert media.sample("p0", name).state == "image"
    assert [item.state for item in media.person("p1", 3)] == ["image", "audio"]
    thumbnail = Image.open(io.BytesIO(b64decode(media.sample("p1", "b").url.partition(",")[2])))
    assert thumbnail.size == (320, 240) and 120 < np.mean(thumbnail) < 135  # It is a ramp from black to white.


def test_nothing_outside_the_folder_is_shown_nor_any_markup(media, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "outside.png")
    (tmp_path / "media" / "link.png").symlink_to(tmp_path / "outside.png")
    (tmp_path / "media" / "up").symlink_to(tmp_path)
    outside = tmp_path / "outside.png"
    for name in ("../outside.png", "../outside", str(outside), outside.as_uri(), "link", "up/outside", "\0", "x" * 999):
        assert media.sample("p0", name).state == "missing"
    for subject in ("..", "up", ".", str(tmp_path)):
        assert [item.state for item in media.person(subject, 3)] == ["missing"]
    (tmp_path / "media" / "drawing.png").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    assert media.sample("p0", "drawing").state == "unreadable"
    assert "0 shown, 12 not found" in media.account()


def test_a_small_group_is_not_buried_and_the_page_is_bounded():
    many = cases([*range(50_000, 0, -1)])
    assert worst_of_each_group(many.people.with_columns(group="site"), 3)["subject"].to_list() == ["p0", "p1", "p49999"]
    page = inspection_page(many, None).decode()
    assert len(page) < 50_000 and "11 of 50,000 rows. The rest are in people.csv" in page


def test_the_spread_of_errors_is_that_counted_by_hand():
    spread = spread_of_errors(cases([4, 3, 2, 1, 0, 0]).people.with_columns(group="site"))
    assert spread.select("group", "people", "errors", "with_errors", "half", "worst_share").rows() == [
        ("large", 5, 10, 4, 2, 0.4),
        ("small", 1, 0, 0, None, None),
    ]


def test_in_a_browser_numbers_sort_and_media_load_without_a_request(browser, media, tmp_path):
    path = tmp_path / "inspection.html"
    path.write_bytes(inspection_page(cases([1200, 100, 20, 9]), media))
    page = browser.new_page(viewport={"width": 390, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert page.evaluate("[...document.images].slice(0, 2).map(image => image.naturalWidth)") == [40, 320]
    page.evaluate("const sound = document.querySelector('audio'); sound.preload = 'auto'; sound.load()")
    page.wait_for_function("() => document.querySelector('audio').duration > 30")
    table = page.locator("table").nth(2)
    table.get_by_role("button", name="Errors").click()
    assert table.locator("td[data-title=Errors]").all_inner_texts() == ["9", "20", "100", "1,200"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    page.close()
