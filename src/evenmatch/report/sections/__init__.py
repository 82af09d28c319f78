"""The report's sections, one module to a topic.

A section function takes a `View` of the result and returns blocks of `report.document`. It lays out figures that the
result already holds, and reads what was found from `view.findings`. Numbers in brackets, such as (7.4.2), are clauses
of ISO/IEC 19795-10.

Four modules serve several topics. `selection` chooses which systems, variables, groups and pairs get room, `layout`
has footnotes, common cells and the headings of systems, `metric_tables` has the tables that every metric gets, and
`plan_fields` puts the plan's fields into words.
"""
