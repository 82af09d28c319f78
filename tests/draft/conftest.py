from tests.conformance.conftest import folder, full, run  # noqa: F401
