// The layout of report.pdf. `data` is the outline of the document (see renderers/outline.py and renderers/paper.py).
// Strings from the JSON are only ever placed as text. Nothing here evaluates them.
#let data = json(bytes(sys.inputs.document))

#let (ink, grey, faint, wash) = (rgb("#1c2733"), rgb("#56626e"), rgb("#dfe4e9"), rgb("#f4f6f8"))
#let (navy, blue, red) = (rgb("#123a5c"), rgb("#0072b2"), rgb("#c8500a"))
#let tones = data.tones.pairs().map(((name, colours)) => (name, colours.map(rgb))).to-dict()

#set document(title: data.title, description: data.kind)
#set text(
  font: ("Noto Sans", "Helvetica", "Arial", "DejaVu Sans", "Noto Sans Arabic", "Noto Sans CJK SC"),
  size: 9pt, fill: ink, lang: "en", ligatures: false, top-edge: 0.72em,
)
#set par(leading: 0.54em, spacing: 0.85em)
#set list(spacing: 0.7em, marker: text(fill: blue, "•"))
#set page(paper: "a4", margin: (x: 18.5mm, top: 15mm, bottom: 18mm), footer: context {
  set text(size: 7.5pt, fill: grey)
  let title = data.title.clusters()
  if title.len() > 80 { title.slice(0, 79).join() + "…" } else { data.title }
  h(1fr)
  if data.cover != none and data.cover.number != "" { data.cover.number + " · " }
  [Page #counter(page).display() of #counter(page).final().first()]
})
#set heading(supplement: none)
// The clause of the standard that a section answers, which its heading carries as its supplement.
#let clause(title) = text(size: 7.8pt, weight: "regular", fill: grey, title.supplement)
#show heading: set text(fill: navy)
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.7em, below: 0.8em, sticky: true, inset: (bottom: 4pt), stroke: (bottom: 1pt + navy),
  [#text(size: 13pt, it.body)#h(1fr)#clause(it)],
)
#show heading.where(level: 2): it => block(
  width: 100%, above: 1.4em, below: 0.7em, sticky: true, [#text(size: 11pt, it.body)#h(1fr)#clause(it)],
)
#show heading.where(level: 3): set text(size: 9.8pt)
#show heading.where(level: 3): set block(above: 1.5em, below: 0.8em)

// A long path or name may break at its punctuation, or failing that anywhere, so that it stays on the page.
#let breakable-text(words, most: 24) = if words.len() < most { words } else {
  let long = "{" + str(most) + ",}"
  words
    .replace(regex("[!-~]" + long), match => match.text.replace(regex("[._+][A-Za-z]"), at => at.text.first() + "\u{200b}" + at.text.last()))
    .replace(regex("[!-~\\p{Latin}\\p{Greek}\\p{Cyrillic}]" + long), match => match.text.clusters().join("\u{200b}"))
}
#let small(words) = text(size: 0.87em, fill: grey, words)
// The place that a link goes to. It takes no room.
#let anchor(id) = if id != "" [#metadata(none)#label(id)]
// Content that is itself a link, if it has a target.
#let linked(target, body) = if target == none { body } else { link(label(target.id), body) }
// A text, then a link that reads as its target, such as "Table 12".
#let cited(words, target, most: 24) = {
  breakable-text(words, most: most)
  if target != none {
    let name = linked(target, text(fill: blue, weight: "regular", target.label))
    if words == "" { box(name) } else [ #box[(#name)]]
  }
}
// A coloured verdict.
#let mark(value) = linked(value.link, box(
  fill: tones.at(value.tone).last(), radius: 2pt, inset: (x: 3pt), outset: (y: 2pt),
  text(fill: tones.at(value.tone).first(), weight: "bold", size: 0.9em, breakable-text(value.text, most: 20)),
))
// A tester's statement, as paragraphs and lists.
#let prose(node) = for passage in node.passages {
  let entries = passage.entries.map(runs => for run in runs {
    text(weight: if run.bold { "bold" } else { "regular" }, style: if run.italic { "italic" } else { "normal" }, breakable-text(run.text, most: 60))
  })
  let indent = if passage.nested { 1.4em } else { 0em }
  if passage.kind == "paragraph" { par(entries.first()) }
  else if passage.kind == "bullets" { list(indent: indent, ..entries) }
  else { enum(indent: indent, start: passage.start, spacing: 0.75em, ..entries) }
}
// The content of a table cell: plain text, a statement, a verdict mark, linked text, or text with a second line.
#let cell(value, most: 24) = {
  if type(value) == str { breakable-text(value, most: most) }
  else if "passages" in value { prose(value) }
  else if "tone" in value { mark(value); if value.below != "" { block(above: 0.65em, small(breakable-text(value.below))) } }
  else if "link" in value { cited(value.text, value.link, most: most) }
  else { breakable-text(value.text, most: most); linebreak(); small(breakable-text(value.below, most: most)) }
}
#let caption(node) = text(size: 8pt)[*#node.number.* #breakable-text(node.caption)]

// A block of text in its style.
#let words(node) = {
  let body = anchor(node.id) + cited(node.text, node.link, most: 60)
  if node.style == "lead" { par(text(size: 10.5pt, body)) }
  else if node.style == "aside" { par(small(body)) }
  else if node.style == "heading" { block(sticky: true, above: 1.2em, below: 0.65em, text(fill: navy, weight: "bold", body)) }
  else if node.style == "code" { block(width: 100%, fill: wash, inset: 6pt, text(font: "DejaVu Sans Mono", size: 7.5pt, body)) }
  else { par(body) }
}

#let note(words) = text(size: 7.4pt, fill: grey, breakable-text(words))
// A block that stays on one page or, given `room`, that may break but begins only where that much of the page is left.
// The room stands before the block, so that a heading or an opening paragraph moves on with it.
#let with-room(room, body) = if room == none { block(above: 1.2em, below: 1.2em, breakable: false, body) } else {
  block(breakable: false, height: room, above: 1.2em, below: 0pt)
  v(-room)
  block(above: 0pt, below: 1.2em, body)
}
// A table with its caption and notes. One of up to 8 rows stays on one page.
#let tabular(node) = with-room(if node.rows.len() > 8 { 90pt }, {
  block(sticky: true, above: 0pt, below: 0.5em, anchor(node.id) + caption(node))
  set text(size: 7.6pt / calc.max(1, node.crowding))
  set par(leading: 0.45em)
  let columns = node.columns.len()
  let is-number(x) = x < columns and node.columns.at(x).kind == "number"
  let cells(row) = if "band" in row {
    table.header(level: 2, table.cell(colspan: columns + 1, fill: wash, align: left, strong(breakable-text(row.band))))
  } else {
    row.cells.map(value => table.cell(breakable: false, cell(value, most: 20)))
  }
  // A last column of no width has one cell that cannot break, which holds the notes to the last row.
  let attached-notes = if node.notes.map(str.len).sum(default: 0) < 3000 { node.notes.len() } else { 0 }
  let (..rows, last) = node.rows
  table(
    columns: (..node.widths.map(width => width * 1fr), 0pt),
    inset: (x, y) => (left: if x > 0 and is-number(x - 1) and not is-number(x) { 9pt } else { 3pt }, right: 3pt, y: 2.6pt),
    align: (x, y) => (if is-number(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (x, y) => (bottom: if y == 0 { 0.8pt + navy } else if y <= node.rows.len() { 0.4pt + faint }),
    table.header(..node.columns.map(column => text(weight: "bold", fill: navy, breakable-text(column.title, most: 20))), []),
    ..rows.map(row => (cells(row), if "cells" in row { ([],) } else { () })).flatten(),
    ..(cells(last),).flatten(),
    table.cell(rowspan: 1 + attached-notes, breakable: false)[],
    ..node.notes.slice(0, attached-notes).map(words => table.cell(colspan: columns, align: left, inset: (x: 0pt, top: 4pt, bottom: 1pt), note(words))),
  )
  for words in node.notes.slice(attached-notes) { block(above: 0.7em, note(words)) }
})

// A figure. Pictures under 4 inches wide stand in pairs.
#let plot(node) = {
  let pictures = node.pictures.map(it => image(bytes(it.svg), format: "svg", width: it.width * 1in, alt: it.alt))
  let across = if node.pictures.all(it => it.width < 4) { 2 } else { 1 }
  let rows = pictures.chunks(across)
  for (index, row) in rows.enumerate() {
    block(sticky: index + 1 == rows.len(), breakable: false, above: if index == 0 { 1.2em } else { 0.5em }, below: 0.5em, {
      if index == 0 { anchor(node.id) }
      grid(columns: (1fr,) * across, ..row)
    })
  }
  block(above: 0.5em, below: 1.3em, caption(node))
}

// The bars of a card. The first is the group that is served worst.
#let bars(node) = {
  set text(size: 7.8pt)
  for (index, bar) in node.bars.enumerate() {
    block(below: 2.5pt, grid(columns: (1fr, auto), breakable-text(bar.label), strong(bar.value)))
    block(above: 0pt, below: 4.5pt, rect(width: calc.max(bar.length, 0.004) * 100%, height: 4pt, fill: if index == 0 { red } else { rgb("#93a1ae") }))
  }
  block(above: 0pt, small(node.unit))
}

// The card of one finding.
#let card(node) = block(width: 100%, breakable: false, spacing: 0.75em, inset: (top: 6.5pt, bottom: 2pt), stroke: (top: 0.5pt + faint), {
  let body = {
    set par(spacing: 0.75em, leading: 0.5em)
    par(strong(breakable-text(node.title)))
    par(text(size: 8.4pt, cited(node.text, node.link)))
    if node.aside != "" { par(text(size: 7.6pt, fill: grey, breakable-text(node.aside))) }
    if node.marks.len() > 0 { par(text(size: 8pt, node.marks.map(mark).join(h(4pt)))) }
  }
  if node.bars.len() == 0 { body } else { grid(columns: (1fr, 42mm), column-gutter: 7mm, body, bars(node)) }
})

// A row of headline figures.
#let tiles(node) = grid(
  columns: (1fr,) * node.entries.len(), column-gutter: 6pt, inset: 7pt,
  fill: (x, y) => tones.at(node.entries.at(x).tone).last(),
  ..node.entries.map(tile => linked(tile.link, stack(
    spacing: 5.5pt, small(tile.label),
    text(size: 13pt, weight: "bold", fill: tones.at(tile.tone).first(), tile.value),
    text(size: 7.3pt, fill: grey, tile.detail),
  ))),
)

// Each vendor's verdict, beside its reasons. What a reader must know before trusting it comes first, highlighted.
#let verdicts(node) = block(spacing: 1em, for vendor in node.entries {
  let (dark, tint) = tones.at(vendor.verdict.tone)
  let (flag-ink, flag-tint) = tones.unsure
  let name = {
    par(text(size: 10.5pt, strong(breakable-text(vendor.name))))
    par(linked(vendor.verdict.link, text(size: 10.5pt, weight: "bold", fill: dark, vendor.verdict.text)))
    if vendor.detail != "" { par(text(size: 7.4pt, fill: grey, breakable-text(vendor.detail))) }
  }
  let reasons = {
    set text(size: 8.6pt)
    for flag in vendor.flags {
      block(width: 100%, fill: flag-tint, stroke: 0.6pt + flag-ink, inset: 4pt, spacing: 0.6em, text(fill: flag-ink, weight: "bold", cell(flag)))
    }
    for reason in vendor.reasons { par(cell(reason)) }
  }
  let is-long = vendor.flags.len() + vendor.reasons.len() > 8
  block(width: 100%, fill: tint, stroke: (left: 3pt + dark), inset: (x: 8pt, y: 6pt), spacing: 0.55em, breakable: is-long, {
    set par(spacing: 0.85em, leading: 0.48em)
    grid(columns: (38mm, 1fr), column-gutter: 4mm, name, reasons)
  })
})

#let notice(node) = {
  let (dark, tint) = tones.at(node.tone)
  block(width: 100%, fill: tint, stroke: (left: 2pt + dark), inset: 6pt, spacing: 0.8em, breakable: false, sticky: node.tone == "quiet" or "held" in node, text(size: 8.4pt)[*#node.label.* #cited(node.text, node.link)])
}

// Labels, each beside its value.
#let facts(node) = block({
  block(sticky: true, spacing: 0pt, anchor(node.id))
  set text(size: 8.4pt)
  table(
    columns: (46mm, 1fr), inset: (x: 0pt, y: 3.2pt), stroke: (x, y) => (bottom: if y + 1 < node.entries.len() { 0.4pt + faint }),
    ..node.entries.zip(node.entry_ids).map((((name, value), id)) => (
      pad(right: 8pt, text(fill: grey, box(anchor(id)) + breakable-text(name))), cell(value, most: 70),
    )).flatten(),
  )
})

#let signatures(node) = for (role, name) in node.entries {
  block(breakable: false, above: 1.6em, grid(
    columns: (2fr, 2fr, 1fr), column-gutter: 7mm, stroke: (bottom: 0.5pt + grey), inset: (bottom: 5pt),
    stack(spacing: 14pt, small(breakable-text(role)), box(breakable-text(name) + hide[X])), small[Signature], small[Date],
  ))
}

#let page-of(id) = context counter(page).at(label(id)).first()

// What stands in the place of some folds: links to the pages of the annex that have their content.
#let pointers(node) = {
  let links = node.entries.map(fold => linked(fold, [#text(fill: blue, breakable-text(fold.title)) (page~#page-of(fold.id))]))
  block(spacing: 0.8em, text(size: 7.8pt, fill: grey)[In the annex: #links.join("; ").])
}

// A list of blocks of any kind. Text that introduces a card, table or figure stays on the same page as it.
#let blocks(nodes) = for (index, node) in nodes.enumerate() {
  let next = nodes.at(index + 1, default: (type: none)).type
  let follows-heading = index > 0 and nodes.at(index - 1).at("style", default: none) == "heading"
  let introduces = "held" in node or (follows-heading and next in ("card", "table", "figure"))
  if node.type == "text" and node.style != "heading" and introduces {
    block(sticky: true, words(node))
  } else if node.type == "section" {
    if node.id == "annex" { pagebreak(weak: true) }
    let number = if node.number != "" { text(fill: blue, node.number + " ") + h(0.35em) }
    let clause = if node.clause != "" { "Clause " + node.clause }
    [#heading(level: node.level, outlined: node.level < 3, supplement: clause, number + breakable-text(node.title))#label(node.id)]
    blocks(node.blocks)
  } else if node.type == "part" {
    let section = if node.section_id != "" { (id: node.section_id) }
    heading(level: 2, outlined: false, linked(section, breakable-text(node.title)))
    blocks(node.blocks)
  } else if node.type == "fold" {
    block(sticky: true, spacing: 0pt, height: 0pt, anchor(node.id))
    if node.blocks.first().type not in ("table", "figure") { words((id: "", text: node.title, style: "heading", link: none)) }
    blocks(node.blocks)
  } else if node.type == "bullets" {
    list(..node.entries.enumerate().map(((position, entry)) => if position == 0 { anchor(node.id) } + cell(entry)))
  } else {
    (
      text: words, prose: prose, table: tabular, figure: plot, card: card, tiles: tiles, notice: notice, facts: facts,
      verdicts: verdicts, signatures: signatures, pointers: pointers,
    ).at(node.type)(node)
  }
}

// Lines of the contents. Numbers, titles and pages have columns of their own, so a long title wraps between them.
#let contents-lines(sections) = grid(
  columns: (auto, 1fr, auto), column-gutter: 5pt, align: (left, left, right + bottom),
  inset: (x, y) => (top: if sections.at(y).level == 1 { 5pt } else { 2pt }, bottom: 2pt),
  ..sections.map(section => {
    let style = if section.level == 1 { (size: 8.6pt, weight: "bold") } else { (size: 8.2pt, fill: grey) }
    let leader = box(width: 1fr, text(fill: grey.lighten(40%), weight: "regular", repeat(".", gap: 2pt)))
    let parts = (section.number, [#breakable-text(section.title) #leader], page-of(section.id))
    parts.map(part => grid.cell(breakable: false, linked(section, text(..style, part))))
  }).flatten(),
)
// The contents, in two columns if they are long. They are kept on one page if one can hold them.
#let contents(sections) = context {
  set par(leading: 0.45em)
  let half = calc.ceil(sections.len() / 2)
  let title = heading(outlined: false, bookmarked: true, "Contents")
  let lines = if sections.len() < 20 { contents-lines(sections) } else {
    grid(columns: (1fr, 1fr), column-gutter: 9mm, contents-lines(sections.slice(0, half)), contents-lines(sections.slice(half)))
  }
  if measure(lines, width: 173mm).height < 240mm { block(above: 2em, breakable: false, title + lines) }
  else { title + contents-lines(sections) }
}

// The kind of report, its title at this size, and its subtitle.
#let titles(size) = {
  text(size: 7.8pt, weight: "bold", fill: blue, tracking: 0.06em, upper(data.kind))
  block(above: 0.9em, below: 1.2em, text(size: size, weight: "bold", fill: navy, breakable-text(data.title)))
  block(below: 1.4em, text(fill: grey, data.subtitle))
}
#let logo(scale) = if data.cover.logo != none {
  image(bytes(data.cover.logo.png), width: data.cover.logo.width * scale * 1in, alt: "The logo of the laboratory")
}

// A full report may have a cover page. A brief, which has no contents, has its logo beside its title.
#if data.cover != none and data.contents {
  page(footer: none, margin: 28mm, {
    logo(1)
    v(1fr)
    titles(25pt)
    v(14mm)
    set text(size: 11pt)
    grid(columns: (38mm, 1fr), row-gutter: 1.1em, ..data.cover.facts.map(((name, value)) => (text(fill: grey, name), breakable-text(value))).flatten())
    v(2fr)
  })
}
#if data.cover == none or data.contents { titles(16pt) } else {
  grid(columns: (1fr, auto), column-gutter: 6mm, titles(16pt), logo(0.6))
  par(small(breakable-text(data.cover.line)))
}
#blocks(data.summary)

#if data.contents and data.listed.len() > 0 { contents(data.listed) }
#blocks(data.sections)
