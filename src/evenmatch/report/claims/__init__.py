"""What a report asserts, as data that tests can hold against the tables. `report.sentences` words it."""
