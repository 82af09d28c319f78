from evenmatch.report.wording import EVERYONE  # noqa: F401, E402  # moved
from evenmatch.report.document import folded  # noqa: F401, E402  # moved
from evenmatch.report.sections.layout import Footnotes  # noqa: F401, E402  # moved
from evenmatch.report.sections.layout import per_system_blocks as for_systems  # noqa: F401, E402  # moved
from evenmatch.report.sections.selection import MOST_SYSTEMS_TABLED  # noqa: F401, E402  # moved
from evenmatch.report.sections.selection import listed_pairs  # noqa: F401, E402  # moved
