"""Internal: turns a result into a report.

`build` puts the `sections` together into one `document`, and each of the `renderers` writes that document in one file
format. A section's figures come from `charts` and `plots`, which also serve `Result.plot` through `notebook`.
"""
