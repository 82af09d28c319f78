"""Damaged tables, from a seed. For a long run: python -m tests.read.formats.fuzz FIRST_SEED LAST_SEED."""

import gzip
import random
import sys
import tempfile
import traceback
from pathlib import Path
from unittest import mock

from evenmatch.draft.assemble import assemble
from evenmatch.errors import InputError
from evenmatch.read.formats.delimited import DelimitedFile
from tests.read.formats.test_containers import PACKED, TEXT
from tests.read.helpers import SCORES, SUBJECTS, read, write
from tests.read.trials.test_layouts import FILES, PATTERN, openbr

PIECES = [
    *(bytes([byte]) for byte in b',;\t|"\n\r #\0\xff\xe9\x1a.-+e0179a{}[:\\/'),
    *(b'""', b"\r\n", b"\n\n", b"\xef\xbb\xbf", b"\xff\xfe", b"nan", b"1e999", b"9" * 30, b"score", b"^a$", b"*"),
    *(b"null", b"\\ud800", b"sep=;\n", b"(missing)", b"\xc2\xa0", b"\n# ", b"\x1f"),
]
PEOPLE = "subject,sex,born,seen,skin\na,F;M,1990-01-31,31/01/2024,40.5\na,M,1990-01-31,1 Feb 2024,50\nb,f,,,\nc,F,,,0\n"
VARIABLES = {
    "sex": {"multi_select": ";"},
    "age": {"birth_date": "born", "capture_date": "seen", "bins": [30]},
    "skin": {"quantiles": 2, "average": True},
}
ON_ROWS = (
    "probe_subject,reference_subject,score,probe_sex,reference_sex,mated,date\na,a,1,F,F,1,2024-01-31\na,b,0,F,M,0,\n"
)
CASES = [
    *({"scores": content} for content in (*TEXT.values(), *PACKED.values(), *[PACKED["JSON Lines"]] * 5)),
    *({"scores": FILES[name], "keys": {"layout": name} | ({} if "bob" in name else PATTERN)} for name in FILES),
    *[{"subjects": PEOPLE, "variables": VARIABLES, "people": {"date": "seen", "rule": "last"}}] * 10,
    *[{"scores": ON_ROWS, "subjects": None, "variables": {"sex": {}}}] * 4,
    *[{"scores": ",a/1,b/1\na/2,1,0.25\nc/1,,-1.5\n", "keys": {"layout": "matrix"} | PATTERN}] * 4,
    {"scores": "mated,score,sex\n1,0.5,F\n0,0.25,M\n", "subjects": None, "variables": {"sex": {}}},
    {"scores": "1 0.5\n-1 0.25\n", "subjects": None, "keys": {"layout": "bob2"}},
    {
        "scores": SCORES.replace("0.", "").replace("-1.5", "1"),
        "keys": {"decision": "score", "failure_values": [75, 25]},
    },
    {"scores": openbr(b"F", [1, 2, 3, 4], "<f4"), "subjects": None, "keys": {"layout": "matrix"}},
    {"subjects": SUBJECTS, "variables": {"sex": {}}},
]


def damaged(content, generator):
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(generator.choice([1, 1, 2, 4])):
        at = generator.randrange(len(content) + 1)
        length = generator.choice([0, 0, 1, 1, 3, 20, len(content)])
        copied = content[generator.randrange(len(content) + 1) :][:12]
        content[at : at + length] = generator.choice([b"", copied, *generator.sample(PIECES, 4)])
    return gzip.compress(content) if generator.random() < 0.05 else bytes(content)


def outcome(folder, case):
    try:
        found = read(folder, **case)
    except InputError:
        return None
    return found.trials, found.set_aside, [found.groups(name) for name in found.population.groupings]


def try_seed(seed, folder):
    """Only an InputError may be raised, and Polars must read what the csv module reads."""
    generator = random.Random(seed)
    case = dict(generator.choice(CASES))
    table = "scores" if "scores" in case else "subjects"
    case[table] = damaged(case[table], generator)
    write(folder, "scores.mask", openbr(b"B", [255, 127, 0, 127], "u1"))
    quick = outcome(folder, case)
    with mock.patch.object(DelimitedFile, "_parse_with_polars", return_value=None):
        careful = outcome(folder, case)
    assert quick == careful, case[table]
    if seed % 4 == 0:
        try:
            assemble([folder / f"{table}.csv"], folder)
        except InputError:
            return


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(int(sys.argv[1]), int(sys.argv[2])):
            try:
                try_seed(seed, Path(scratch))
            except Exception:
                print(seed, traceback.format_exc(-3), flush=True)
