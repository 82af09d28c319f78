"""Internal: the tables of a result, and the file results.json that stores them.

`model` has the whole result and `storage` opens a stored one. `base` has what all rows share, and most other modules
declare the rows of a few related tables. `public` makes the edition of a result that is fit to publish.
"""
