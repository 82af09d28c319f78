"""What some tests need beyond Python packages. `make test` installs it where it can.

A test that lacks something skips and says what to install. With EVENMATCH_REQUIRE_SYSTEM_PACKAGES set, as in CI, it
fails instead.
"""

import os
import shutil
from functools import cache

import pytest

DEBIAN_PACKAGES = {
    "chromium": "chromium",
    "pdflatex": "texlive-latex-base and texlive-latex-recommended",
    "soffice": "libreoffice-writer",
}


def lacking(reason):
    if os.environ.get("EVENMATCH_REQUIRE_SYSTEM_PACKAGES"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name):
    """Return the path of a program."""
    path = shutil.which(name)
    if path is None:
        lacking(f"{name} is not installed. On Debian, install {DEBIAN_PACKAGES[name]}.")
    return path


def require_fonts():
    if not has_fonts_for_chinese_and_arabic():
        lacking("no font can show Chinese and Arabic in a PDF. On Debian, install fonts-noto-cjk and fonts-noto-core.")


@cache
def has_fonts_for_chinese_and_arabic():
    """Ask Typst directly, so that a fault in evenmatch cannot pass for a missing font."""
    import typst

    try:
        typst.compile("中文 عربي".encode(), pdf_standards=["a-2b"], timestamp=0)
    except typst.TypstError as error:
        if "could not be displayed" in error.message or "contains" in error.message:
            return False
        raise
    return True
