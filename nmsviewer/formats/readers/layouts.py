"""Which column is which, in a table that does not say: one reading fits, or the user chooses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nmsviewer.formats.readers.base import Request
from nmsviewer.formats.readers.guesses import Guess, guesses_at, is_ranked
from nmsviewer.formats.readers.table import (
    Layout,
    Table,
    parse_layout,
    sheet_of,
)
from nmsviewer.formats.rows import looks_normalised
from nmsviewer.formats.sheet import Numbering, Sheet
from nmsviewer.model import AmbiguousInput, InputError, Notice
from nmsviewer.model.phrases import counted

_MOST_READINGS = 6


def settle(
    table: Table, request: Request, is_usual: Callable[[Guess], bool], numbering: Numbering
) -> Sheet:
    """Read the table as the user says, or in the only usual way that fits its numbers."""
    option = f"--{request.role}-columns"
    if request.columns:
        layout = parse_layout(request.columns, option)
        if len(table.values) and len(layout) != table.width:
            found = counted(table.width, "column")
            raise InputError(f"{table.place(0)}: {found}, but {option} names {len(layout)}")
    if not len(table.values):
        return Sheet(table.files, table.file, np.zeros((0, 4)))
    if request.columns:
        return with_units(sheet_of(table, layout, numbering), request)

    guesses = guesses_at(table, request)
    if not guesses:
        raise InputError(
            f"{table.place(0)}: these {counted(table.width, 'column')} are in no known order. "
            f'Name them, as in {option} "class score x1 y1 x2 y2", with _ to skip one.'
        )
    return _only_fit(table, guesses, request, is_usual, numbering)


def choose_between(table: Table, layouts: list[Layout], request: Request) -> Sheet:
    guesses = guesses_at(table, request, layouts)
    return _only_fit(table, guesses, request, lambda _: True, Numbering.EITHER)


def _only_fit(
    table: Table,
    guesses: list[Guess],
    request: Request,
    is_usual: Callable[[Guess], bool],
    numbering: Numbering,
) -> Sheet:
    usual = [
        guess
        for guess in guesses
        if is_usual(guess) and (request.role == "candidates" or "score" not in guess.layout)
    ]
    fitting = [guess for guess in guesses if guess.boxes_fit and guess.rest_fits]
    best = [guess for guess in fitting if guess in usual] or fitting
    ranked = [guess for guess in best if is_ranked(table, guess)] if len(best) > 1 else []
    best = ranked or best
    if len(best) != 1:
        likely = fitting or [guess for guess in guesses if guess.boxes_fit] or guesses
        raise _ambiguous(_worth_offering(likely, usual), bool(fitting), request)
    text = f"Read the {request.role} as {best[0]}: the only "
    if ranked:
        text += "layout that fits with the scores in descending order."
    elif best == fitting:
        text += "layout that fits."
    else:
        text += f"usual layout that fits. For another, pass --{request.role}-columns."
    sheet = sheet_of(table, best[0].layout, numbering)
    return replace(sheet, normalised=best[0].normalised).noting(Notice(text))


def _worth_offering(guesses: list[Guess], usual: list[Guess]) -> list[Guess]:
    """The usual ones, then the same columns with another form of box. If none is usual, any."""
    first = [guess for guess in guesses if guess in usual]
    orders = {guess.order for guess in first}
    others = [guess for guess in guesses if guess not in first and guess.order in orders]
    return (first + others or guesses)[:_MOST_READINGS]


def with_units(sheet: Sheet, request: Request) -> Sheet:
    """For formats that are written in pixels by some and normalised by others."""
    if request.units or not looks_normalised(sheet.boxes):
        return sheet
    text = f"Read the {request.role} as normalised, since the boxes lie within 0..1."
    return replace(sheet, normalised=True).noting(Notice(text))


def _ambiguous(guesses: list[Guess], fit: bool, request: Request) -> AmbiguousInput:
    option = f"{request.role}_columns"
    layouts = [guess.columns for guess in guesses]
    cause = "more than one layout fits" if fit else "no layout clearly fits"
    choices = " or ".join(f'"{layout}"' for layout in layouts)
    return AmbiguousInput(
        f"{request.path}: {cause} these numbers. Pass --{request.role}-columns {choices}",
        [
            request.reading(f"{request.role.capitalize()}: {guess}", **{option: layout})
            for guess, layout in zip(guesses, layouts, strict=True)
        ],
    )
