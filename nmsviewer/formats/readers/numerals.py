"""Numbers as people and spreadsheets write them."""

import re

from nmsviewer.model import InputError

_DECORATION = re.compile(r"""^(?:="|'|\[|\()|(?:"|\]|\)|\s*px)$|(?<=\d)[\s'\u2019](?=\d{3}\b)""")
_GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_WITH_COMMA = re.compile(r"[-+\u2212]?[\d.\s'\u2019]*,\d+([eE][-+]?\d+)?\s*(%|px)?")
_WITH_POINT = re.compile(r"[-+]?[\d,]*\.\d+([eE][-+]?\d+)?%?")


def number(cell: str) -> float | None:
    """With a decimal point. None if the cell holds something else."""
    if "_" in cell:  # Python would read the image 2007_000027 as a number
        return None
    try:
        return float(cell)
    except ValueError:
        bare = _DECORATION.sub("", cell.strip()).replace("\u2212", "-")
    try:
        return float(bare[:-1] + "e-2" if bare.endswith("%") and "e" not in bare else bare)
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """With a decimal point or a decimal comma."""
    cell = cell.strip()
    if "," in cell:
        return bool(_WITH_COMMA.fullmatch(cell) or _GROUPED_BY_COMMAS.fullmatch(cell))
    return number(cell) is not None


def is_set(cell: str | None) -> bool:
    """For flags such as `difficult`."""
    return (cell or "").strip().lower() in ("1", "1.0", "true", "yes")


def unclear_comma(place: object, cell: str) -> InputError:
    return InputError(
        f"{place}: the comma in {cell} may mark decimals or thousands. "
        "Write the numbers with a decimal point and no thousands separator."
    )


def with_decimal_points(rows: list[list[str]], lines: list[int], where: object) -> list[list[str]]:
    """Rewrite decimal commas and thousands separators. The other cells tell which 1,234 has."""
    cells = {cell: cell.strip() for row in rows for cell in row if "," in cell or "." in cell}
    grouped = {cell for cell, bare in cells.items() if _GROUPED_BY_COMMAS.fullmatch(bare)}
    decimal = {cell for cell, bare in cells.items() if _WITH_COMMA.fullmatch(bare)}
    dotted = {cell for cell, bare in cells.items() if _GROUPED_BY_POINTS.fullmatch(bare)}
    pointed = {cell for cell, bare in cells.items() if _WITH_POINT.fullmatch(bare)}
    uses_commas, uses_points = bool(decimal - grouped), bool(pointed - dotted)
    doubtful = decimal & grouped
    if doubtful and uses_commas == uses_points and (uses_commas or not pointed):
        line, cell = next(
            (n, cell)
            for n, row in zip(lines, rows, strict=True)
            for cell in row
            if cell in doubtful
        )
        raise unclear_comma(f"{where}, line {line}", cell.strip())
    plain = {cell: cell.replace(",", "") for cell in grouped}
    if uses_commas:
        continental = decimal if uses_points else decimal | dotted
        plain |= {cell: cell.replace(".", "").replace(",", ".") for cell in continental}
    return [[plain.get(cell, cell) for cell in row] for row in rows] if plain else rows
