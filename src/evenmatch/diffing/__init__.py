"""What changed between two evaluations, worked out from their results alone. The rows are in `result/diff.py`.

- `matching` says which systems, metrics and groups of the two results are the same thing.
- `rates` tests each rate, allowing for `thresholds` that were set on the data and for `refusals`.
- `verdicts` compares the criteria, the vendors' verdicts and the findings.
- `inputs` compares the plans and the input files.
- `notes` says what else differs, and `tables` puts it all together.
"""
