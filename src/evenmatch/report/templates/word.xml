{# The text of report.docx, then our own footer, from an outline (see renderers/outline.py and renderers/paper.py).
   `package` is the _WordPackage of renderers/word.py. Word insists on the order of the elements within properties. #}
{% set grey = "56626E" %}
{% set blue = "0072B2" %}

{# A background colour, if one is given. #}
{% macro shade(fill) %}{% if fill %}<w:shd w:val="clear" w:color="auto" w:fill="{{ fill }}"/>{% endif %}{% endmacro %}

{# A stretch of text in one format. Its size is in half points. #}
{% macro run(text, bold=false, italic=false, colour=none, size=none, fill=none) %}
<w:r>{% if bold or italic or colour or size %}<w:rPr>{% if bold %}<w:b/>{% endif %}{% if italic %}<w:i/>{% endif %}
{% if colour %}<w:color w:val="{{ colour }}"/>{% endif %}{% if size %}<w:sz w:val="{{ size }}"/>{% endif %}{{ shade(fill) }}</w:rPr>{% endif %}
{% for line in text.split("\n") %}{% if not loop.first %}<w:br/>{% endif %}<w:t xml:space="preserve">{{ line }}</w:t>{% endfor %}</w:r>
{% endmacro %}

{# A paragraph. `keep` holds it on the same page as the next, `list` is the id of its list, `tab` sets a tab stop at the
   right margin ("dot" with a dotted leader), and `before` is the space above it in twips. #}
{% macro paragraph(content, style=none, keep=false, new_page=false, list=none, level=0, fill=none, tab=false, before=none, right=false) %}
<w:p><w:pPr>{% if style %}<w:pStyle w:val="{{ styles[style] }}"/>{% endif %}{% if keep %}<w:keepNext/>{% endif %}
{% if new_page %}<w:pageBreakBefore/>{% endif %}
{% if list is not none %}<w:numPr><w:ilvl w:val="{{ level }}"/><w:numId w:val="{{ list }}"/></w:numPr>{% endif %}{{ shade(fill) }}
{% if tab %}<w:tabs><w:tab w:val="right"{% if tab == "dot" %} w:leader="dot"{% endif %} w:pos="{{ package.column_twips([1])[0] }}"/></w:tabs>{% endif %}
{% if before %}<w:spacing w:before="{{ before }}"/>{% endif %}{% if right %}<w:jc w:val="right"/>{% endif %}</w:pPr>{{ content }}</w:p>
{% endmacro %}

{# A field is text that the word processor works out, such as a page number. A dirty one is worked out on opening. #}
{% macro field_start(code, dirty=false) %}
<w:r><w:fldChar w:fldCharType="begin"{% if dirty %} w:dirty="true"{% endif %}/></w:r><w:r><w:instrText xml:space="preserve"> {{ code }} </w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>
{% endmacro %}
{% macro field_end() %}<w:r><w:fldChar w:fldCharType="end"/></w:r>{% endmacro %}
{% macro field(code, shown, bold=false) %}{{ field_start(code) }}{{ run(shown, bold) }}{{ field_end() }}{% endmacro %}
{% macro tab() %}<w:r><w:tab/></w:r>{% endmacro %}

{# Bookmarks, and links to them. A bookmark's name may hold only letters, digits and underscores. #}
{% macro anchor(name) %}_Ref_{{ name | replace(".", "_") | replace("-", "_") }}{% endmacro %}
{% macro bookmark(name, content) %}
{% if name %}
{% set id = package.new_id() %}
<w:bookmarkStart w:id="{{ id }}" w:name="{{ anchor(name) }}"/>{{ content }}<w:bookmarkEnd w:id="{{ id }}"/>
{% else %}{{ content }}{% endif %}
{% endmacro %}
{% macro link(name, content) %}<w:hyperlink w:anchor="{{ anchor(name) }}">{{ content }}</w:hyperlink>{% endmacro %}
{# Content that is itself a link, if it has a target. #}
{% macro linked(target, content) %}{{ link(target.id, content) if target else content }}{% endmacro %}
{# A text, then a link that reads as its target, such as "Table 12". #}
{% macro cited(text, target, size=none, bold=false, colour=none) %}
{{ run(text, bold, colour=colour, size=size) }}
{% if target %}
{% set name = link(target.id, run(target.label | replace(" ", "\u00a0"), colour=blue, size=size)) %}
{{ run(" (", size=size) + name + run(")", size=size) if text else name }}
{% endif %}
{% endmacro %}
{# An item of a list, which is a plain or a linked text. #}
{% macro item(value, bold=false, colour=none) %}
{{ run(value, bold, colour=colour) if value is string else cited(value.text, value.link, bold=bold, colour=colour) }}
{% endmacro %}

{# The report numbers its own headings, so a template's numbering is turned off. #}
{% macro heading(level, text, name, new_page=false) %}
{{ paragraph(bookmark(name, run(text)), "heading " ~ [level, 4] | min, new_page=new_page, list=0) }}
{% endmacro %}

{# The caption of a table or figure. Its number, such as "Table 3" or "Table A3", is a field. #}
{% macro caption(node, keep, name="") %}
{% set kind, number = node.number.split() %}
{% set letter = "A" if number.startswith("A") else "" %}
{{ paragraph(bookmark(name, run(kind ~ " " ~ letter, true) + field("SEQ " ~ kind ~ letter ~ " \\* ARABIC", number.lstrip("A"), true)) + run(". ", true) + run(node.caption), "caption", keep) }}
{% endmacro %}

{# A picture in the line of text. #}
{% macro picture(png, inches, alt) %}
{% set it = package.add_picture(png, inches) %}
<w:r><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0"><wp:extent cx="{{ it.width }}" cy="{{ it.height }}"/><wp:docPr id="{{ it.id }}" name="Picture {{ it.id }}" descr="{{ alt }}"/>
<a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic>
<pic:nvPicPr><pic:cNvPr id="{{ it.id }}" name="Picture {{ it.id }}"/><pic:cNvPicPr/></pic:nvPicPr>
<pic:blipFill><a:blip r:embed="{{ it.link }}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>
<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext cx="{{ it.width }}" cy="{{ it.height }}"/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr>
</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>
{% endmacro %}

{# A tester's statement, as paragraphs and lists. An empty one still gives the paragraph that a cell must have. #}
{% macro runs(entry) %}{% for part in entry %}{{ run(part.text, part.bold, part.italic) }}{% endfor %}{% endmacro %}
{% macro prose(node, style=none) %}
{% for passage in node.passages %}
{% if passage.kind == "paragraph" %}{{ paragraph(runs(passage.entries[0]), style) }}{% else %}
{% set level, numbered = passage.nested | int, passage.kind == "numbers" %}
{% set list = package.add_numbered_list(passage.start, level) if numbered else package.bullet_list_id %}
{% for entry in passage.entries %}{{ paragraph(runs(entry), style or ("list number" if numbered else "list bullet"), list=list, level=level) }}{% endfor %}
{% endif %}
{% else %}{{ paragraph("", style) }}
{% endfor %}
{% endmacro %}

{# A coloured verdict, and the paragraphs of any kind of table cell. #}
{% macro mark(value, size=none) %}{{ linked(value.link, run("\u00a0" ~ value.text ~ "\u00a0", true, colour=tones[value.tone][0], size=size, fill=tones[value.tone][1])) }}{% endmacro %}
{% macro words(value, right=false, size=none, keep=false) %}
{% if value is string %}{{ paragraph(run(value, size=size), "table text", keep, right=right) }}
{% elif "passages" in value %}{{ prose(value, "table text") }}
{% elif "tone" in value %}
{% set below = run("\n" ~ value.below, colour=grey, size=[size or 13, 13] | min) if value.below else "" %}
{{ paragraph(mark(value, size) + below, "table text", keep, right=right) }}
{% elif "link" in value %}{{ paragraph(cited(value.text, value.link, size), "table text", keep, right=right) }}
{% else %}{{ paragraph(run(value.text, size=size) + run("\n" ~ value.below, colour=grey, size=[size or 13, 13] | min), "table text", keep, right=right) }}
{% endif %}
{% endmacro %}

{# A table cell. `low` aligns it at the bottom, and `apart` keeps it clear of a column of numbers on its left. #}
{% macro cell(content, span=1, fill=none, low=false, apart=false) %}
<w:tc><w:tcPr>{% if span > 1 %}<w:gridSpan w:val="{{ span }}"/>{% endif %}{{ shade(fill) }}
{% if apart %}<w:tcMar><w:left w:w="170" w:type="dxa"/></w:tcMar>{% endif %}{% if low %}<w:vAlign w:val="bottom"/>{% endif %}</w:tcPr>{{ content }}</w:tc>
{% endmacro %}
{% macro row(header=false, whole=true, height=none) %}
<w:tr><w:trPr>{% if whole %}<w:cantSplit/>{% endif %}{% if height %}<w:trHeight w:val="{{ height }}"/>{% endif %}{% if header %}<w:tblHeader/>{% endif %}</w:trPr>{{ caller() }}</w:tr>
{% endmacro %}
{# A paragraph follows each table, since two that touch become one. #}
{% macro grid(shares, header=false, notes=()) %}
{% set widths = package.column_twips(shares) %}
<w:tbl><w:tblPr><w:tblStyle w:val="{{ styles['report table'] }}"/><w:tblW w:w="{{ widths | sum }}" w:type="dxa"/><w:tblLayout w:type="fixed"/>
<w:tblLook w:val="{{ '0620' if header else '0600' }}" w:firstRow="{{ header | int }}" w:noHBand="1" w:noVBand="1"/></w:tblPr>
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>{{ caller() }}</w:tbl>
{% for note in notes %}{{ paragraph(run(note), "report aside", not loop.last) }}
{% else %}<w:p><w:pPr><w:spacing w:before="0" w:after="0" w:line="120" w:lineRule="exact"/></w:pPr></w:p>
{% endfor %}
{% endmacro %}

{# A table with its caption and notes. One that is too wide for the page is set in smaller type. #}
{% macro table(node) %}
{% set crowding = node.crowding / package.scale %}
{% set size = (15 / crowding) | int if crowding > 1.07 else none %}
{% set kinds = node.columns | map(attribute="kind") | list %}
{{ caption(node, true, node.id) }}
{% call grid(node.widths, true, node.notes) %}
{% call row(true) %}{% for column in node.columns %}{{ cell(words(column.title, column.kind == "number", size, true), low=true, apart=loop.index0 and kinds[loop.index0 - 1] == "number" != column.kind) }}{% endfor %}{% endcall %}
{% for line in node.rows %}
{# A short table stays whole. A long one breaks only away from its ends, and its notes stay with its last row. #}
{% set keep = node.notes if loop.last else loop.length <= 8 or loop.index < 3 or loop.revindex <= 3 %}
{% call row() %}
{% if "band" in line %}{{ cell(paragraph(run(line.band, true, size=size), "table text", true), kinds | length, "F4F6F8") }}
{% else %}{% for value in line.cells %}{{ cell(words(value, kinds[loop.index0] == "number", size, keep), apart=loop.index0 and kinds[loop.index0 - 1] == "number" != kinds[loop.index0]) }}{% endfor %}
{% endif %}
{% endcall %}
{% endfor %}
{% endcall %}
{% endmacro %}

{# Labels, each beside its value. #}
{% macro facts(node) %}
{% call grid([1, 3]) %}
{% for name, value in node.entries %}
{% set label = bookmark(node.id if loop.first else "", bookmark(node.entry_ids[loop.index0], run(name, colour=grey))) %}
{% call row(whole=false) %}{{ cell(paragraph(label, "table text")) }}{{ cell(words(value)) }}{% endcall %}
{% endfor %}
{% endcall %}
{% endmacro %}

{# The card of one finding, without its bars. #}
{% macro card(node) %}
{{ paragraph(run(node.title, true), keep=true, before=160) }}{{ paragraph(cited(node.text, node.link), keep=node.marks) }}
{% if node.aside %}{{ paragraph(run(node.aside), "report aside", node.marks) }}{% endif %}
{% if node.marks %}
{% set line %}
{% for value in node.marks %}{{ mark(value) }}{{ run(" ") }}{% endfor %}
{% endset %}
{{ paragraph(line, "report aside") }}
{% endif %}
{% endmacro %}

{# Each vendor's verdict, beside its reasons. What a reader must know before trusting it comes first, highlighted. #}
{% macro verdicts(node) %}
{% for vendor in node.entries %}
{% call grid([2, 7]) %}
{% set ink, tint = tones[vendor.verdict.tone] %}
{% set name %}
{{ paragraph(run(vendor.name, true, size=21), "table text") }}
{{ paragraph(linked(vendor.verdict.link, run(vendor.verdict.text, true, colour=ink, size=21)), "table text") }}
{% if vendor.detail %}{{ paragraph(run(vendor.detail, colour=grey), "table text") }}{% endif %}
{% endset %}
{% set reasons %}
{% for flag in vendor.flags %}{{ paragraph(item(flag, true, tones.unsure[0]), "report notice", fill=tones.unsure[1]) }}{% endfor %}
{% for reason in vendor.reasons %}{{ paragraph(item(reason), "report reason") }}{% else %}{{ paragraph("", "table text") }}{% endfor %}
{% endset %}
{% call row(whole=vendor.reasons | length <= 8) %}{{ cell(name, fill=tint) }}{{ cell(reasons, fill=tint) }}{% endcall %}
{% endcall %}
{% endfor %}
{% endmacro %}

{# What stands in the place of some folds: links to their content in the annex. #}
{% macro pointers(node) %}
{% set links %}{% for fold in node.entries %}{{ link(fold.id, run(fold.title, colour=blue)) }}{{ run("." if loop.last else "; ") }}{% endfor %}{% endset %}
{{ paragraph(run("In the annex: ") + links, "report aside") }}
{% endmacro %}

{# A list of blocks of any kind. The annex starts a page. #}
{% macro blocks(nodes) %}
{% for node in nodes %}
{% if node.type == "section" %}
{{ heading(node.level, (node.number ~ " " ~ node.title) | trim, node.id, node.id == "annex") }}
{% if node.clause %}{{ paragraph(run("Clause " ~ node.clause), "report aside", true) }}{% endif %}
{{ blocks(node.blocks) }}
{% elif node.type == "text" %}{{ paragraph(bookmark(node.id, cited(node.text, node.link)), none if node.style == "plain" else "report " ~ node.style, "held" in node) }}
{% elif node.type == "prose" %}{{ prose(node) }}
{% elif node.type == "bullets" %}{% for entry in node.entries %}{{ paragraph(bookmark(node.id if loop.first else "", item(entry)), "list bullet", list=package.bullet_list_id) }}{% endfor %}
{% elif node.type == "notice" %}{{ paragraph(run(node.label ~ ". ", true) + cited(node.text, node.link), "report notice", "held" in node, fill=tones[node.tone][1]) }}
{% elif node.type == "facts" %}{{ facts(node) }}
{% elif node.type == "table" %}{{ table(node) }}
{% elif node.type == "card" %}{{ card(node) }}
{% elif node.type == "verdicts" %}{{ verdicts(node) }}
{% elif node.type == "pointers" %}{{ pointers(node) }}
{% elif node.type == "part" %}
{{ paragraph(link(node.section_id, run(node.title)) if node.section_id else run(node.title), "heading 3", list=0) }}
{{ blocks(node.blocks) }}
{% elif node.type == "fold" %}
{{ bookmark(node.id, "") }}
{% if node.blocks[0].type not in ("table", "figure") %}{{ paragraph(run(node.title), "report heading") }}{% endif %}
{{ blocks(node.blocks) }}
{% elif node.type == "figure" %}
{% set pictures %}{% for drawing in node.pictures %}{{ picture(drawing.image("png"), drawing.width, drawing.alt) }}{% endfor %}{% endset %}
{{ paragraph(bookmark(node.id, pictures), "table text", true) }}{{ caption(node, false) }}
{% elif node.type == "tiles" %}
{% call grid([1] * node.entries | length) %}{% call row() %}
{% for tile in node.entries %}
{% set ink, tint = tones[tile.tone] %}
{{ cell(words(tile.label) + paragraph(linked(tile.link, run(tile.value, true, colour=ink, size=28)), "table text") + words(tile.detail), fill=tint) }}
{% endfor %}
{% endcall %}{% endcall %}
{% elif node.type == "signatures" %}
{% call grid([2, 2, 1]) %}
{% for role, name in node.entries %}
{% call row(height=900) %}
{{ cell(paragraph(run(role, colour=grey), "table text", not loop.last) + paragraph(run(name), keep=not loop.last)) }}
{% for label in ("Signature", "Date") %}{{ cell(paragraph(run(label, colour=grey), "table text")) }}{% endfor %}
{% endcall %}
{% endfor %}
{% endcall %}
{% endif %}
{% endfor %}
{% endmacro %}

{# Only a word processor knows the pages. Word fills in the dirty TOC field on opening. LibreOffice fills in page
   references, but not within that field, so only Word is shown the field. #}
{% macro only_for_word(content) %}
<mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" xmlns:w15="http://schemas.microsoft.com/office/word/2012/wordml"><mc:Choice Requires="w15">{{ content }}</mc:Choice><mc:Fallback/></mc:AlternateContent>
{% endmacro %}
{# A line of the contents, with a link and a page number. #}
{% macro contents_line(level, text, name, before="", after="") %}
{{ paragraph(before + link(name, run(text) + tab() + field("PAGEREF " ~ anchor(name) ~ " \\h", "")) + after, "toc " ~ level, tab="dot") }}
{% endmacro %}

<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"
 xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"
 xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing"
 xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"
 xmlns:pic="http://schemas.openxmlformats.org/drawingml/2006/picture">
<w:body>
{% set cover_page = cover and contents %}
{% if cover and cover.logo %}{{ paragraph(picture(cover.logo.png, cover.logo.width * (1 if cover_page else 0.6), "The logo of the laboratory")) }}{% endif %}
{{ paragraph(run(kind), "report aside", true, before=3200 if cover_page else none) }}
{{ paragraph(run(title), "title") }}{{ paragraph(run(subtitle), "subtitle") }}
{% if cover_page %}
{% for name, value in cover.facts %}{{ paragraph(run(name ~ ": ", colour=grey) + run(value), "report lead", before=800 if loop.first else none) }}{% endfor %}
{{ paragraph(run("Summary"), "toc heading", new_page=true, list=0) }}
{% elif cover %}
{{ paragraph(run(cover.line), "report aside") }}
{% endif %}
{{ blocks(summary) }}
{% if contents and sections %}
{{ paragraph(run("Contents"), "toc heading", true, list=0) }}
{% for node in listed %}
{{ contents_line(node.level, (node.number ~ " " ~ node.title) | trim, node.id, only_for_word(field_start('TOC \\o "1-2" \\h \\z', true)) if loop.first else "", only_for_word(field_end()) if loop.last else "") }}
{% endfor %}
{% endif %}
{{ blocks(sections) }}
</w:body>
<w:ftr>
{% set number = cover.number ~ " · " if cover and cover.number else "" %}
{{ paragraph(run(title | truncate(80, true, "…")) + tab() + run(number ~ "Page ") + field("PAGE", "1") + run(" of ") + field("NUMPAGES", "1"), "footer", tab=true) }}
</w:ftr>
</w:document>
