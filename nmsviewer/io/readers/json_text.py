"""Decoding JSON into typed records, for the formats that use it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from nmsviewer.io.common import limits
from nmsviewer.io.readers.base import BoxFile
from nmsviewer.model import InputError
from nmsviewer.runtime import task

_T = TypeVar("_T")

SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_LINES = re.compile(r"\s*+\{[^\n]++\n(?:(?<=[^,\[\r]\n)|(?<=[^,\[]\r\n))[\r\n]*+\{")
"""An object opens each of the first two lines, with no comma between them."""
_REPORT_EVERY = 10_000


def is_list(document: BoxFile) -> bool:
    """Return whether the document is a list, without parsing it."""
    return bool(re.match(r"\s*\[", document.text))


def has_key(document: BoxFile, key: str) -> bool:
    """Return whether `key` occurs, without parsing the document."""
    return bool(re.search(rf'"{key}"\s*:', document.text))


def has_number(document: BoxFile, key: str) -> bool:
    """Return whether `key` occurs with a number, without parsing the document."""
    return bool(re.search(rf'"{key}"\s*:\s*"?[-\d]', document.text))


def decode(document: BoxFile, kind: type[_T]) -> _T:
    """Return the document as a `kind`. A number may be written as text."""
    if not document.text or document.text.isspace():
        raise InputError(f"{document.path}: the file is empty")
    try:
        with limits.reading(document.path):
            return msgspec.json.decode(document.text, type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(f"{document.path}: {_explained(str(error), document.text)}") from error


def decode_each(
    items: Sequence[msgspec.Raw], kind: type[_T], document: BoxFile, noun: str, left_out: list[str]
) -> Iterator[_T]:
    """Yield the items that are a `kind`. Each other one is noted in `left_out`, as "item 7"."""
    decoder = msgspec.json.Decoder(kind, strict=False)
    for count, item in enumerate(items, 1):
        if count % _REPORT_EVERY == 0:
            task.report(f"Reading {document.path.name}", count, len(items))
        try:
            yield decoder.decode(item)
        except msgspec.DecodeError as error:
            left_out.append(f"{document.path}, {noun} {count}: {error}")


def list_items(document: BoxFile, kind: type[_T], left_out: list[str]) -> Iterator[_T]:
    """Yield the usable items of a document that is a list."""
    return decode_each(decode(document, list[msgspec.Raw]), kind, document, "item", left_out)


def values(document: BoxFile, left_out: list[str]) -> Iterator[Any]:
    """Yield the items of a list, the lines of JSON Lines, or else the document's one value."""
    if is_list(document):
        yield from list_items(document, object, left_out)
    elif _JSON_LINES.match(document.text):
        lines = document.text.split("\n")
        for count, line in enumerate(lines, 1):
            task.report(f"Reading {document.path.name}", count, len(lines))
            try:
                if line.strip():
                    yield msgspec.json.decode(line)
            except msgspec.DecodeError:
                left_out.append(f"{document.path}, line {count}: not valid JSON")
    else:
        yield decode(document, object)


def _explained(message: str, text: str) -> str:
    """Return msgspec's message with a line in place of its byte, and a remedy for a NaN."""
    if message == "Input data was truncated":
        last = text.rstrip().count("\n") + 1
        return f"the file ends on line {last}, before its JSON is complete: it may be cut short"
    if not (byte := re.search(r"\(byte (\d+)\)", message)):
        return message
    position = len(text.encode()[: int(byte[1])].decode(errors="ignore"))
    line = text.count("\n", 0, position) + 1
    if word := re.match("NaN|Infinity", text[position : position + 8]):
        column = position - text.rfind("\n", 0, position)
        return (
            f"line {line}, column {column} has {word[0]}, which Python writes but JSON does not "
            "allow. Write null in its place, or leave that box out"
        )
    return message.replace(byte[0], f"(line {line})")
