{# The styles that the report uses. A template's own style of the same name wins. Sizes are in half points. #}
{% macro style(name, size=none, colour=none, bold=false, font=none) %}
<w:style w:type="paragraph" w:styleId="{{ name | title | replace(' ', '') }}"><w:name w:val="{{ name }}"/>
{% if normal %}<w:basedOn w:val="{{ normal }}"/>{% endif %}<w:qFormat/><w:pPr>{{ caller() }}</w:pPr>
<w:rPr>{% if font %}<w:rFonts w:ascii="{{ font }}" w:hAnsi="{{ font }}"/>{% endif %}{% if bold %}<w:b/>{% endif %}
{% if colour %}<w:color w:val="{{ colour }}"/>{% endif %}{% if size %}<w:sz w:val="{{ size }}"/>{% endif %}</w:rPr></w:style>
{% endmacro %}
{% set navy, grey = "123A5C", "56626E" %}
<w:styles xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
{% call style("Title", 34, navy, true) %}<w:keepNext/><w:spacing w:before="60" w:after="100"/>{% endcall %}
{% call style("Subtitle", 19, grey) %}<w:spacing w:after="160"/>{% endcall %}
{% for size in (26, 22, 20, 19) %}
{% set level = loop.index0 %}
{% call style("heading " ~ loop.index, size, navy, true) %}<w:keepNext/><w:spacing w:before="{{ 300 - 50 * level }}" w:after="100"/><w:outlineLvl w:val="{{ level }}"/>{% endcall %}
{% endfor %}
{% call style("TOC Heading", 26, navy, true) %}<w:keepNext/><w:spacing w:before="360" w:after="100"/>{% endcall %}
{% call style("toc 1") %}<w:spacing w:before="10" w:after="0" w:line="240" w:lineRule="auto"/>{% endcall %}
{% call style("toc 2", 16, grey) %}<w:spacing w:after="0" w:line="240" w:lineRule="auto"/><w:ind w:left="280"/>{% endcall %}
{% call style("caption", 16) %}<w:spacing w:before="140" w:after="50"/>{% endcall %}
{% call style("footer", 16, grey) %}<w:spacing w:after="0"/>{% endcall %}
{% call style("List Bullet") %}<w:spacing w:after="60"/>{% endcall %}
{% call style("List Number") %}<w:spacing w:after="60"/>{% endcall %}
{% call style("Report Lead", 22) %}{% endcall %}
{% call style("Report Heading", none, navy, true) %}<w:keepNext/><w:spacing w:before="180" w:after="60"/>{% endcall %}
{% call style("Report Aside", 15, grey) %}<w:spacing w:before="30" w:after="50" w:line="240" w:lineRule="auto"/>{% endcall %}
{% call style("Report Code", 16, font="Courier New") %}<w:shd w:val="clear" w:color="auto" w:fill="F4F6F8"/>{% endcall %}
{% call style("Report Notice", 18) %}<w:keepLines/><w:pBdr><w:left w:val="single" w:sz="18" w:space="6" w:color="{{ grey }}"/></w:pBdr><w:spacing w:before="100" w:after="100"/><w:ind w:left="160"/>{% endcall %}
{% call style("Report Reason", 17) %}<w:spacing w:before="40" w:after="40" w:line="240" w:lineRule="auto"/><w:ind w:firstLine="0"/>{% endcall %}
{% call style("Table Text", 15) %}<w:spacing w:before="4" w:after="0" w:line="240" w:lineRule="auto"/><w:ind w:firstLine="0"/><w:jc w:val="left"/>{% endcall %}
<w:style w:type="table" w:styleId="ReportTable"><w:name w:val="Report Table"/>
<w:tblPr><w:tblBorders>{% for side in ("bottom", "insideH") %}<w:{{ side }} w:val="single" w:sz="4" w:space="0" w:color="DFE4E9"/>{% endfor %}</w:tblBorders>
<w:tblCellMar><w:left w:w="60" w:type="dxa"/><w:right w:w="60" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblStylePr w:type="firstRow"><w:rPr><w:b/><w:color w:val="{{ navy }}"/></w:rPr>
<w:tcPr><w:tcBorders><w:bottom w:val="single" w:sz="8" w:space="0" w:color="{{ navy }}"/></w:tcBorders></w:tcPr></w:tblStylePr></w:style>
</w:styles>
