"""Text in a documented encoding is read as the test wrote it. Text that would be garbled is refused."""

import pytest

from evenmatch.errors import InputError
from evenmatch.plan.files import TableFile
from evenmatch.read.inputs import Inputs
from tests.read.helpers import write

HEADER = "subject,name\n"
PLAIN_ROWS = "s,Smith\n" * 600_000


def last_name(folder, content, encoding=None):
    write(folder, "a", content)
    inputs = Inputs(folder)
    *_, batch = inputs.table(TableFile(path="a", encoding=encoding), "key").batches(["name"])
    return batch.text("name")[-1], inputs.notes


def test_a_windows_1252_letter_may_follow_megabytes_of_ascii(tmp_path):
    name, (note,) = last_name(tmp_path, (HEADER + PLAIN_ROWS + "s,José\n").encode("cp1252"))
    assert name == "José" and "Windows-1252" in note


@pytest.mark.parametrize(("name", "encoding"), [("Россия", "cp1251"), ("東京都", "shift_jis"), ("中国", "gbk")])
@pytest.mark.parametrize("rows", ["", PLAIN_ROWS], ids=["early", "late"])
def test_another_script_is_refused_wherever_it_stands(tmp_path, name, encoding, rows):
    content = f"{HEADER}{rows}s,{name}\n".encode(encoding)
    with pytest.raises(InputError) as refusal:
        last_name(tmp_path, content)
    assert refusal.value.key == "key.encoding"
    assert last_name(tmp_path, content, encoding) == (name, [])


@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_a_sample_may_end_inside_a_utf_8_character(tmp_path, padding):
    text = f"{HEADER}s{padding},{'日' * 5000}\ns,日本\n"
    assert last_name(tmp_path, text.encode()) == ("日本", [])
    assert last_name(tmp_path, text.encode("utf-8-sig"), "cp1251") == ("日本", [])


def test_valid_utf_8_is_never_taken_for_windows_1252(tmp_path):
    assert last_name(tmp_path, f"{HEADER}±±±,±±±\n# a comment\n".encode()) == ("±±±", [])


@pytest.mark.parametrize("name", ["JOSÉ’S", "ANNULÉ\xa0!", "„Fuß“", "«\xa0café\xa0»"])
def test_windows_1252_with_bytes_that_happen_to_be_utf_8_is_read(tmp_path, name):
    assert last_name(tmp_path, f"{HEADER}s,Zoë\ns,{name}\n".encode("cp1252"))[0] == name.replace("\xa0", " ")


@pytest.mark.parametrize("name", ["José", "Wąsik", "O’Neil", "Ж", "男"])
def test_lines_that_mix_two_encodings_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="some is not UTF-8"):
        last_name(tmp_path, f"{HEADER}s,{name}\n".encode() + "s,Zoë\n".encode("cp1252"))
