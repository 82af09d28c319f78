"""Why a gap is there, who else is served badly, and since when. These analyses go beyond the standard's measures."""
