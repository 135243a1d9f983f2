"""An HTML part as a person sees it: the visible text, apart from what is hidden."""

from typing import NamedTuple, cast

import turbohtml
from turbohtml import Document, Element, Node, Text

from hamsift.mail import css, limits

_BLOCKS = (
    "p,div,td,tr,br,table,tbody,li,center,html,body,th,h1,h2,h3,h4,h5,h6,hr,ul,ol,dl,dt,dd,pre,"
    "blockquote,caption,form,option,button,textarea,section,article,header,footer,address,"
    "aside,nav,main,figure,figcaption,fieldset,legend,details,summary,marquee"
)
_INLINE = f":not({_BLOCKS})"
_NEVER_SHOWN = "style,script,title,template,noframes,noembed,iframe"
_OLD_STYLED = "font[color],[bgcolor],[background],[hidden],body[text]"
_MOST_MATCHES = 5 * limits.HTML_TAGS
_MOST_ANCESTORS = 50


class Page(NamedTuple):
    text: str
    links: list[str]
    hidden: int  # characters of text that a person would not see


def read_html(source: str, passed: list[str]) -> Page:
    """Read a page. A limit that is met is added to `passed`."""
    if len(source) > limits.HTML_TAGS and source.count("<") > limits.HTML_TAGS:
        source = "<".join(source.split("<", limits.HTML_TAGS + 1)[:-1])
        passed.append(limits.HTML_TAGS_PASSED)
    document = turbohtml.parse(source, positions=False, allow_declarative_shadow_roots=False)
    styles = _styles(document)
    document.remove(_NEVER_SHOWN)
    hidden = _remove_hidden(styles) if styles else 0
    links = cast("list[str]", document.xpath("//a/@href|//img/@src"))
    return Page(_text(document), links, hidden)


def _text(document: Document) -> str:
    """The text, with a space wherever a block begins or ends and nowhere else."""
    root = document.root
    if root is None:
        return ""
    for comment in cast("list[Node]", root.xpath(".//comment()|.//processing-instruction()")):
        comment.extract()
    root.strip_tags(_INLINE).normalize()
    return " ".join(root.stripped_strings)


def _styles(document: Document) -> dict[Element, css.Style]:
    """What each element declares: by attribute, then by style sheet, then inline."""
    styles: dict[Element, css.Style] = {}
    room = _MOST_MATCHES
    sheets = "".join([sheet.text for sheet in document.find_all("style")])
    for selector, declared in css.rules(sheets) if sheets else ():
        matches = document.select(selector)[:room]
        for element in matches:
            styles[element] = styles.get(element, {}) | declared
        room -= len(matches)
    for element in document.select(_OLD_STYLED):
        styles[element] = _from_attributes(element) | styles.get(element, {})
    for element in document.select("[style]"):
        if declared := css.style(element.attr("style") or ""):
            styles[element] = styles[element] | declared if element in styles else declared
    return styles


def _from_attributes(element: Element) -> css.Style:
    ink = element.attr("color") or element.attr("text")
    paper = css.PICTURE if element.attr("background") else element.attr("bgcolor")
    shown = "none" if element.attr("hidden") is not None else ""
    return css.style(f"color:{ink or ''};background:{paper or ''}{shown and ';display:none'}")


def _remove_hidden(styles: dict[Element, css.Style]) -> int:
    """Take out the text that cannot be seen, and count its characters."""
    papers = {css.WHITE, *[style.get("paper") for style in styles.values()]} - {None}
    unseen: list[Node] = []
    for element, style in styles.items():
        if style.get("gone") == css.YES:
            unseen.append(element)
        elif style.get("small") == css.YES:
            unseen += _inheritors(element, styles, {"small"})
        elif style.get("invisible") == css.YES:
            unseen += _inheritors(element, styles, {"invisible"})
        elif (ink := style.get("ink")) == "transparent" or (
            ink in papers and ink == _paper(element, styles)
        ):
            unseen += _inheritors(element, styles, {"ink", "paper"})
    for node in unseen:
        node.extract()
    # Counted only now, when no node holds another.
    return sum(len(node.text.strip()) for node in unseen)


def _inheritors(top: Element, styles: dict[Element, css.Style], keys: set[str]) -> list[Node]:
    """The text under `top` for which no nearer element sets one of `keys` anew."""
    found: list[Node] = []
    pending = [top]
    while pending:
        for child in pending.pop().children:
            if isinstance(child, Text):
                found.append(child)
            elif isinstance(child, Element) and keys.isdisjoint(styles.get(child, ())):
                own_colour = "ink" in keys and child.tag == "a"
                pending += [] if own_colour else [child]
    return found


def _paper(element: Element, styles: dict[Element, css.Style]) -> str | None:
    """The background behind an element, if it can be told."""
    current: Node | None = element
    for _ in range(_MOST_ANCESTORS):
        if not isinstance(current, Element):
            return css.WHITE
        if paper := styles.get(current, {}).get("paper"):
            return paper
        current = current.parent
    return None
