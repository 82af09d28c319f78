"""Each kind of chart, drawn with Matplotlib.

A module here has a public function that returns a `Picture` without drawing anything, and a private `_draw` function
that a renderer calls later, through the picture. Sizes are in inches.
"""
