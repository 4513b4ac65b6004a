"""Markdown for the benchmarks' publishers. llama.cpp's has neither torch nor attnkit to import."""

import re
from collections.abc import Callable, Iterable, Sequence


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)
    )


def fill_marked(page: str, name: str, text: str | Callable[[str], str]) -> str:
    """The page with `text` between each `<!-- NAME -->` and its `<!-- /NAME -->`.

    A function is given the words of `<!-- NAME: words -->`. Raises ValueError if the page has no
    such markers, or one without its partner.
    """
    opening, closing = rf"^<!-- {name}(?:: (?P<words>.+))? -->$", rf"^<!-- /{name} -->$"
    markers = list(re.finditer(f"{opening}|(?P<closes>{closing})", page, re.MULTILINE))
    closes = [bool(marker["closes"]) for marker in markers]
    if not markers or closes != [False, True] * (len(markers) // 2):
        raise ValueError(f"a page needs <!-- {name} --> and <!-- /{name} -->, in pairs")
    pieces, kept_from = [], 0
    for first, last in zip(markers[::2], markers[1::2], strict=True):
        new = text if isinstance(text, str) else text(first["words"] or "")
        pieces += [page[kept_from : first.end()], new.strip()]
        kept_from = last.start()
    return "\n\n".join([*pieces, page[kept_from:]])
