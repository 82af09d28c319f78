"""Which error is raised when a check runs beside a block of code."""

import pytest

from evenmatch._waiting import meanwhile


def fail():
    raise ValueError("of the check")


def test_the_error_of_the_check_comes_before_that_of_the_block():
    with pytest.raises(ValueError, match="of the check"), meanwhile(fail):
        raise KeyError("of the block")


def test_the_error_of_the_block_is_raised_if_the_check_passes():
    with pytest.raises(KeyError, match="of the block"), meanwhile(lambda: None):
        raise KeyError("of the block")
