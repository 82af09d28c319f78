"""Why a gap is there, who else is served badly, and since when. These are neighbours of the standard's measures."""
