"""What a result shows, decided once and held as plain data. Start at `find.py`.

Which gaps count, which group is served worst, what comes first and what must be said beside it are all decided here.
The package `report` only words these findings and lays them out.
"""
