import pytest
from PIL import Image

from evenmatch.report.renderers.cover import read_logo
from evenmatch.result.model import Results
from tests.report.helpers import HOSTILE, made, rate
from tests.system_packages import require_program


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="session")
def laboratory(tmp_path_factory):
    """A small made-up result with all that a laboratory adds, and a label of each awkward kind."""
    logo = tmp_path_factory.mktemp("logo") / "logo.jpg"
    Image.new("RGB", (300, 100), "navy").save(logo)
    results = made(
        rate(None, 0.1),
        *(rate(name, 0.01 * number) for number, name in enumerate(HOSTILE, 1)),
        laboratory="Example Laboratory",
        conclusions="Not **yet** fit, by L*a*b*.\n\n- first <b>point</b>\n- *second* point\n\n3. third\n4. fourth",
        report={
            "customer": "Example & Customer", "number": "EX-17", "logo": "logo.jpg",
            "signatories": [{"role": "Reviewed by", "name": "The reviewer"}],
        },
    )  # fmt: skip
    results.provenance = results.provenance.model_copy(update={"logo": read_logo(logo)})
    return Results.model_validate_json(results.to_json())
