"""The output formats. `outline.py` turns a document into plain data, and a module for each format lays that out."""
