"""The few CSS properties that decide whether text can be seen."""

import re
from functools import lru_cache

# A style maps "gone", "small" and "invisible" to YES or NO, and "ink" and "paper" to colours.
Style = dict[str, str]
YES, NO = "yes", "no"
WHITE, PICTURE = "ffffff", "picture"
MOST_RULES = 200

_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|font-size|font|color|background(?:-color|-image)?"
    r"|(?:max-)?height|overflow|text-indent|left|top)\s*+:\s*+([^;!]*+)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))\s?([a-z%]*)")
_FONT_SIZE = re.compile(r"(?:^|\s)(0(?![\d.])|[\d.]{1,9}[a-z%]+)")
_RGB = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})(?:[\s,/]+([\d.]+))?")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_COMPOUND = r"(?:[a-zA-Z][a-zA-Z0-9]*+|[.#][a-zA-Z_][\w-]*+){1,4}"
_SIMPLE_SELECTOR = re.compile(rf"{_COMPOUND}(?:(?:\s*>\s*|\s+){_COMPOUND})?", re.ASCII)
_NAMED = {"white": WHITE, "black": "000000"}
_NO_COLOUR = frozenset(["", "inherit", "initial", "unset", "none", "currentcolor"])
# Caching only short texts keeps the caches small whatever the mail holds.
_SHORT = 2_000


def colour(value: str) -> str:
    """One spelling for each colour; empty if the value sets none.

    >>> colour("#FFF"), colour("rgb(255, 255, 255)"), colour("White")
    ('ffffff', 'ffffff', 'ffffff')
    """
    value = value.strip().lower()
    if digits := _HEX.match(value):
        return digits[1] if len(digits[1]) == 6 else "".join(2 * digit for digit in digits[1])
    if rgb := _RGB.match(value):
        if rgb[4] and not rgb[4].strip("0."):
            return "transparent"
        return "".join(f"{min(int(channel), 255):02x}" for channel in rgb.groups()[:3])
    return "" if value in _NO_COLOUR else _NAMED.get(value, value)


def style(declarations: str) -> Style:
    """What a declaration block says about visibility. The result is shared: do not change it."""
    return _cached_style(declarations) if len(declarations) < _SHORT else _style(declarations)


def _style(declarations: str) -> Style:
    values = {name: value.strip() for name, value in _DECLARATION.findall(declarations.lower())}
    found: Style = {}
    if _is_gone(values):
        found["gone"] = YES
    elif "display" in values:
        found["gone"] = NO
    if "visibility" in values:
        found["invisible"] = YES if values["visibility"] in ("hidden", "collapse") else NO
    shorthand = _FONT_SIZE.search(values.get("font", ""))
    if small := _is_small(values.get("font-size") or (shorthand[1] if shorthand else "")):
        found["small"] = small
    if ink := colour(values.get("color", "")):
        found["ink"] = ink
    background = values.get("background", "")
    if "(" in values.get("background-image", "") or "url(" in background:
        found["paper"] = PICTURE
    elif (paper := colour(values.get("background-color") or background)) not in ("", "transparent"):
        found["paper"] = paper
    return found


_cached_style = lru_cache(maxsize=4096)(_style)


def _is_gone(values: dict[str, str]) -> bool:
    numbers = {name: float(n[1]) for name, value in values.items() if (n := _LENGTH.match(value))}
    flat = 0 in (numbers.get("height"), numbers.get("max-height"))
    return (
        values.get("display") == "none"
        or numbers.get("opacity", 1) < 0.05
        or (flat and values.get("overflow") == "hidden")
        or any(numbers.get(offset, 0) < -900 for offset in ("left", "top", "text-indent"))
    )


def _is_small(size: str) -> str:
    """YES or NO, or empty where the size follows the parent's."""
    length = _LENGTH.match(size)
    if length is None:
        return "" if size in ("", "inherit", "smaller", "larger") else NO
    number, unit = float(length[1]), length[2]
    if unit in ("em", "%", "ex"):
        return YES if number < (15 if unit == "%" else 0.15) else ""
    return YES if number <= (2 if unit in ("", "px", "pt") else 0.01) else NO


def rules(sheet: str) -> list[tuple[str, Style]]:
    """Selectors with what they say about visibility, for the rules that always apply.

    Rules inside @media hold for some screens only, so their text counts as visible.
    """
    return _cached_rules(sheet) if len(sheet) < 10 * _SHORT else _rules(sheet)


def _rules(sheet: str) -> list[tuple[str, Style]]:
    found = []
    depth, selectors = 0, ""
    pieces = _BRACE.split(_COMMENT.sub("", sheet))
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            selectors = text.rpartition(";")[2] if depth == 0 else ""
            depth += 1
            continue
        if selectors and (declared := style(text)):
            names = map(str.strip, selectors.split(","))
            found += [(name, declared) for name in names if _SIMPLE_SELECTOR.fullmatch(name)]
        depth, selectors = max(depth - 1, 0), ""
    return found[:MOST_RULES]


_cached_rules = lru_cache(maxsize=256)(_rules)
