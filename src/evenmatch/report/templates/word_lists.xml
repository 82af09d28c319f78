{# Two kinds of list, bullets and numbers, with ids far above those that Word gives out. #}
<w:numbering xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
{% for kind in ("bullet", "decimal") %}
<w:abstractNum w:abstractNumId="{{ 30000 + loop.index }}">
{% for level in (0, 1) %}
<w:lvl w:ilvl="{{ level }}"><w:start w:val="1"/><w:numFmt w:val="{{ kind }}"/>
<w:lvlText w:val="{{ '•' if kind == 'bullet' else '%' ~ (level + 1) ~ '.' }}"/><w:lvlJc w:val="left"/>
<w:pPr><w:ind w:left="{{ 340 * (level + 1) }}" w:hanging="340"/></w:pPr></w:lvl>
{% endfor %}
</w:abstractNum>
{% endfor %}
</w:numbering>
