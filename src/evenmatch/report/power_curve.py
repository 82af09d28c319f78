from evenmatch.report.plots.power import power_curve  # noqa: F401, E402  # moved
from evenmatch.report.style import IMAGE_FORMATS as FORMATS  # noqa: F401, E402  # moved
