"""Taking the labels out again from the words that name the files of tables and figures.

Programs and papers refer to those files, so a file's name must not change when a label does.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evenmatch.report.document import Block, Document, Figure, Fold, Section, Table
from evenmatch.report.labels.names import Labels
from evenmatch.report.wording import system_name


def with_plain_file_names(document: Document, labels: Labels) -> Document:
    """Return a document whose tables and pictures have names, and no labels, in the words that name their files."""
    namer = _FileNamer(labels)
    sections = [replace(section, blocks=namer.named_blocks(section.blocks)) for section in document.sections]
    return replace(document, summary=namer.named_blocks(document.summary), sections=sections)


class _FileNamer:
    """Names the files of one result's tables and pictures."""

    def __init__(self, labels: Labels) -> None:
        variables = {label: name for name, label in labels.variables.items()}
        self._in_names = variables | {label: name for name, label in labels.systems.items()}
        # A table without a `name` goes by its caption, which names a system as a sentence does.
        systems = {system_name(label): system_name(name) for name, label in labels.systems.items()}
        self._in_captions = self._in_names | systems

    def named_blocks(self, blocks: Sequence[Block]) -> list[Block]:
        """Return the blocks with the words for their files set, however deep they lie."""
        named: list[Block] = []
        for block in blocks:
            match block:
                case Section() | Fold():
                    named.append(replace(block, blocks=self.named_blocks(block.blocks)))
                case Table() if block.name:
                    named.append(replace(block, name=_replaced(block.name, self._in_names)))
                case Table():
                    named.append(replace(block, name=_replaced(block.caption, self._in_captions)))
                case Figure():
                    pictures = [replace(part, name=_replaced(part.name, self._in_names)) for part in block.pictures]
                    named.append(replace(block, pictures=pictures))
                case _:
                    named.append(block)
        return named


def _replaced(words: str, names_by_label: Mapping[str, str]) -> str:
    """Return some words with each label among them replaced by its name. The longest label that fits is taken."""
    present = sorted((label for label in names_by_label if label in words), key=len, reverse=True)
    if not present:
        return words
    any_label = "|".join(re.escape(label) for label in present)
    return re.sub(rf"(?<!\w)(?:{any_label})(?!\w)", lambda match: names_by_label[match[0]], words)
