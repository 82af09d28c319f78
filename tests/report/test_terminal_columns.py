"""The columns of the terminal's table. The expected lines follow from counting cells."""

from evenmatch.report.terminal_columns import in_columns


def test_titles_stand_on_their_last_line_and_a_row_may_be_short():
    lines = in_columns(["", "a\nFMR", "FNMR"], [["Sex"], ["  中", "1", "22"]], most=[32, 9, 9], width=40)
    assert lines == ["      a", "      FMR  FNMR", "Sex", "  中  1    22"]


def test_a_long_text_breaks_between_words_and_else_within_one():
    lines = in_columns(["", "R"], [["ab cd efghijk", "1"]], most=[5, 9], width=40)
    assert lines == ["       R", "ab cd  1", "efghi", "jk"]


def test_the_widest_column_gives_way_in_a_narrow_terminal():
    lines = in_columns(["", "R"], [["abcdefghij", "123"]], most=[32, 9], width=11)
    assert lines == ["        R", "abcdef  123", "ghij"]
