"""The manual against the product: guides run, references are current, and links lead somewhere."""

import contextlib
import gzip
import io
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.cli import main
from scripts import reference
from tests.analysis.helpers import study

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
GUIDES = sorted(path for path in (ROOT / "docs" / "guides").glob("*.md") if path.stem != "voxceleb")
GUIDES += [ROOT / "docs" / f"{name}.md" for name in ("changes", "comparing", "deciding", "inspecting", "sizing")]
PROMISED = {
    "engineer": ["fnmr ┆ darker ┆ established", "11 ┆ 9 ┆ 16", "not settled for 'lighter'", "“new” passes"],
    "identity-service": [
        "DOC_UNREADABLE ┆ 60",
        "fnmr overall: fail at 1.9",
        "frr P1: pass",
        "frr P2: pass",
        "frr P3: fail at 1.",
        "gfrr M: fail",
        "gfrr <45: fail",
        "iapar overall: pass at 5.3",
        "iapar mask: fail at 13.7",
        "far overall: pass",
        "fmr overall: inconclusive",
    ],
    "changes": ["Acme passed, and now fails.", "R2: 3.49% to 7.21%, worse"],
    "deciding": ["older ┆ 0.1 ┆ 42.1 ┆ 0.286 ┆ 0.007003 ┆ true", "younger ┆ 0.1 ┆ 42.1 ┆ 0.038"],
    "inspecting": ["P007 ┆ P008 ┆ 16 ┆ 16", "P050 ┆ 0 ┆ P000", "F ┆ fmr ┆ 1 ┆ 1 ┆ 19 ┆ 0.904762"],
    "iris-study": ["“55 or more” (age) is wrongly rejected"],
    "operators": ["“R3” (region) is wrongly rejected", "mostly accounted for", "2025-05"],
    "sizing": ["5,016", "3 423 533 10 178 334 30 112 282", "225 people"],
}
"""What a page tells its reader that they will see."""


def run_line(line):
    """`evenmatch` runs in this process, since starting a new one takes longer than most examples."""
    program, *words = shlex.split(line, comments=True)
    if program != "evenmatch":
        return subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", check=True).stdout
    arguments = [str(name) for word in words for name in (sorted(Path().glob(word)) if "*" in word else [word])]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, f"{line}\n{done.output}"
    return done.output


def run_blocks(text, folder):
    """What each `sh` and `python` block prints."""
    printed = []
    with contextlib.chdir(folder):
        for language, title, code in BLOCK.findall(text):
            if title:
                Path(title).write_text(code, encoding="utf-8")
            elif language == "sh":
                printed.append("".join(map(run_line, code.replace("\\\n", "").splitlines())))
            elif language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(code, {})
                printed.append(output.getvalue())
    return printed


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_guide_runs(guide, tmp_path):
    printed = " ".join("".join(run_blocks(guide.read_text(encoding="utf-8"), tmp_path)).split())
    assert printed and not [words for words in PROMISED.get(guide.stem, ()) if words not in printed]


def test_voxceleb_guide_runs_on_the_same_scores(shared_data, tmp_path):
    data, target = shared_data / "voxceleb1h", tmp_path / "download" / "bt4vt" / "data"
    target.mkdir(parents=True)
    (target / "resnetse34v2_H-eval_scores.csv").write_bytes(gzip.decompress((data / "scores.csv.gz").read_bytes()))
    shutil.copy(data / "speakers.csv", target / "vox1_meta.csv")
    after_download = (ROOT / "docs/guides/voxceleb.md").read_text(encoding="utf-8").partition("## Evaluate")[2]
    printed = " ".join("".join(run_blocks(after_download, tmp_path)).split())
    assert "2.0199" in printed and "0 suspect pairs and 0 suspect samples" in printed
    assert "id10769 ┆ Norway ┆ 440 ┆ 304" in printed


def test_the_identity_guide_has_the_criteria_of_the_example():
    guide = (ROOT / "docs/guides/identity-service.md").read_text(encoding="utf-8")
    shown = [tomllib.loads(code)["criteria"] for language, _, code in BLOCK.findall(guide) if language == "toml"]
    example = tomllib.loads((ROOT / "examples/criteria/nist-sp-800-63a-4.toml").read_text(encoding="utf-8"))
    # The limits on transactions are the guide's own.
    nist = [row for rows in shown for row in rows if not metric_entry(row["metric"]).of_whole_transactions]
    assert [row | {"source": "NIST SP 800-63A-4"} for row in nist] == example["criteria"]


def test_reference_pages_are_current():
    for path, content in reference.pages():
        assert path.read_text(encoding="utf-8") == content, "run `make docs`"


def links(page):
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        yield (page.parent / link).resolve() if link else page, anchor


def anchors(page):
    """The headings as GitHub turns them into anchors."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.md")]
    assert not [
        (page.name, target.name, anchor)
        for page in pages
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert set((ROOT / "docs").rglob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_readme_example_runs(tmp_path):
    trials, subjects = study(0, people=150, rows=9000)
    trials.write_csv(tmp_path / "scores.csv")
    subjects.write_csv(tmp_path / "subjects.csv")
    assert len(run_blocks((ROOT / "README.md").read_text(encoding="utf-8"), tmp_path)) == 2
    assert (tmp_path / "evenmatch-report" / "results.xlsx").exists()
