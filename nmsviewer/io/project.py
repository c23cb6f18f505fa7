"""Settings and projects on disk: JSON documents that say their kind and their format version."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from nmsviewer.io.common.atomic import NO_INPUTS, Guard, write_atomically
from nmsviewer.io.common.files import read_text
from nmsviewer.io.common.limits import naming
from nmsviewer.model import ClassInfo, Goal, InputError, Scoring, Settings, Source
from nmsviewer.model.dataset import Mark
from nmsviewer.model.source import PATH_FIELDS, ClassMap

VERSION = 3
MAX_DOCUMENT_BYTES = 32 << 20

_FORMAT = re.compile(rb'"format"\s*:\s*"nmsviewer-([a-z]+)"')


class Against(NamedTuple):
    """A, the baseline of a comparison. Without a `source`, only its settings differ from B's."""

    source: Source | None
    settings: Settings


@dataclass(frozen=True)
class Project:
    """A source with the settings and the view that were saved beside it."""

    source: Source
    settings: Settings
    scoring: Scoring
    image: str | None = None
    """The name of the image that was showing."""
    marks: frozenset[Mark] = frozenset()
    goal: Goal = field(default_factory=Goal)
    against: Against | None = None


@dataclass(frozen=True)
class SavedSettings:
    """A settings file: the settings and, if they were tuned, what they were tuned for."""

    settings: Settings
    goal: Goal | None = None
    scoring: Scoring | None = None
    """How the goal was measured."""
    class_map: ClassMap | None = None
    """The renaming under which the settings name their classes."""


def write_document(
    path: Path, kind: str, body: Mapping[str, Any], guard: Guard = NO_INPUTS
) -> None:
    """Write `body` as JSON, under its kind and the format version."""
    document = {"format": f"nmsviewer-{kind}", "version": VERSION, **body}
    # Plain ASCII, with escapes, survives any editor's choice of encoding.
    write_atomically(path, f"{json.dumps(document, indent=2)}\n".encode("ascii"), guard)


def read_document(path: Path, kind: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    """Return the body of a document of this kind, which may hold only `keys`."""
    text = read_text(Path(path), MAX_DOCUMENT_BYTES)
    with naming(path):
        body = _parse(text)
        found = body.pop("format", None) if isinstance(body, dict) else None
        if found != f"nmsviewer-{kind}":
            instead = f", but has {found!r}" if isinstance(found, str) else ""
            raise InputError(f'not a {kind} file: it needs "format": "nmsviewer-{kind}"{instead}')
        _check_version(version := body.pop("version", None))
        if version == 1 and isinstance(body.get("source"), dict):
            body["source"].setdefault("upright", True)  # as rotated boxes were then read
            if isinstance(body.get("scoring"), dict):
                body["scoring"].setdefault("clip", False)  # there was no clipping yet
        return _known(body, body if keys is None else keys, f"a {kind} file")


def saved_kind(path: Path) -> str | None:
    """Return the kind that a file claims, even a damaged one; None if nmsviewer did not save it."""
    with suppress(OSError):
        if Path(path).is_file() and Path(path).stat().st_size <= MAX_DOCUMENT_BYTES:
            found = _FORMAT.search(Path(path).read_bytes().replace(b"\0", b""))  # UTF-16 too
            return found[1].decode() if found else None
    return None


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    """Return settings as JSON has them: with lists, and class ids as text where they are keys."""
    plain = settings.map_classes(lambda key: [key.id if isinstance(key, ClassInfo) else key])
    values: dict[str, Any] = json.loads(json.dumps(asdict(plain)))
    return values


def settings_from_dict(values: Any) -> Settings:
    """Return settings from their JSON. Absent fields take their defaults."""
    values = _known(values, _field_names(Settings), "settings")
    for name in ("class_score", "class_iou"):
        if isinstance(by_class := values.get(name), dict):
            values[name] = {_as_id(key): value for key, value in by_class.items()}
    return Settings(**values)


def scoring_from_dict(values: Any) -> Scoring:
    """Return a `Scoring` from its JSON. Absent fields take their defaults."""
    return Scoring(**_known(values, _field_names(Scoring), "scoring"))


def save_settings(path: Path, saved: SavedSettings, guard: Guard = NO_INPUTS) -> None:
    """Write settings that have been through `with_records`."""
    present = {key: value for key, value in asdict(saved).items() if value}
    write_document(path, "settings", present | _settings_body(saved.settings), guard)


def open_settings(path: Path) -> SavedSettings:
    """Return what a settings file holds."""
    body = read_document(path, "settings", [*_field_names(SavedSettings), "classes"])
    with naming(path):
        return SavedSettings(
            _settings_in(body, None),
            _goal_in(body) if "goal" in body else None,
            scoring_from_dict(body["scoring"]) if "scoring" in body else None,
            _typed(body, "class_map", ClassMap | None),
        )


def save_project(path: Path, project: Project, guard: Guard = NO_INPUTS) -> None:
    """Write a project file, with paths relative to it, but never over one of its inputs."""
    source = _source_to_dict(project.source, Path(path))
    marks = [mark._asdict() for mark in sorted(project.marks)]
    body = asdict(project) | {"source": source, "marks": marks} | _settings_body(project.settings)
    if against := project.against:
        of_a = against.source and _source_to_dict(against.source, Path(path))
        body["against"] = {"source": of_a} | _settings_body(against.settings)
        guard = guard.including(against.source.paths if against.source else ())
    write_document(path, "project", body, guard.including(project.source.paths))


def open_project(path: Path) -> Project:
    """Return the project in a project file."""
    body = read_document(path, "project", [*_field_names(Project), "classes", "merge_groups"])
    with naming(path):
        project = Project(
            _source_from_dict(body.get("source"), Path(path).resolve().parent),
            _settings_in(body, {}),
            scoring_from_dict(body.get("scoring", {})),
            _typed(body, "image", str | None),
            _marks_in(body),
            _goal_in(body),
            _against_in(body, Path(path).resolve().parent),
        )
        return (
            _with_groups_mapped(project) if _typed(body, "merge_groups", bool | None) else project
        )


def class_text(key: int | str | ClassInfo) -> str:
    """Return a class of the settings as a class map names it: by its name, or else by its id."""
    return str((key.name or key.id) if isinstance(key, ClassInfo) else key)


def _with_groups_mapped(project: Project) -> Project:
    """Turn the `merge_groups` of versions 1 and 2 into a class map.

    A group was its counted members, under the lowest id and that member's own thresholds. A mark
    named it "a + b".
    """
    counted = project.settings.only_classes
    groups = [
        [k for k in group if not counted or k in counted] for group in project.settings.groups
    ]
    leaders = {member: group[0] for group in groups for member in group[1:]}
    names = {" + ".join(map(class_text, group)): class_text(group[0]) for group in groups if group}

    def of_leaders(settings: Settings) -> Settings:
        return replace(settings, groups=()).map_classes(lambda key: [] if key in leaders else [key])

    class_map = tuple((class_text(old), class_text(new)) for old, new in leaders.items())
    marks = (m._replace(class_name=names.get(m.class_name, m.class_name)) for m in project.marks)
    against = project.against
    return replace(
        project,
        source=replace(project.source, class_map=class_map or None),
        settings=of_leaders(project.settings),
        marks=frozenset(marks),
        against=against and against._replace(settings=of_leaders(against.settings)),
    )


def _settings_body(settings: Settings) -> dict[str, Any]:
    """Return the settings by class id, and beside them the record of each such class."""
    records = sorted(key for key in settings.class_keys if isinstance(key, ClassInfo))
    return {"settings": settings_to_dict(settings), "classes": [one._asdict() for one in records]}


def _settings_in(body: Mapping[str, Any], default: Any) -> Settings:
    """Version 1 has no `classes`, so its ids stay ids."""
    rows = _typed(body, "classes", list[_Class] | None) or []
    records = {row.id: ClassInfo(*msgspec.structs.astuple(row)) for row in rows}
    settings = settings_from_dict(body.get("settings", default))
    return settings.map_classes(lambda key: [records.get(key, key)])


def _goal_in(body: Mapping[str, Any]) -> Goal:
    _known(body.get("goal", {}), _field_names(Goal), "goal")
    return _typed(body, "goal", Goal | None) or Goal()


def _against_in(body: Mapping[str, Any], folder: Path) -> Against | None:
    if body.get("against") is None:
        return None
    values = _known(body["against"], ["source", "settings", "classes"], "against")
    with naming("against"):
        source = values.get("source") and _source_from_dict(values["source"], folder)
        if source and source.candidates is None:
            raise InputError('its "source" needs "candidates"')
        return Against(source or None, _settings_in(values, {}))


def _marks_in(body: Mapping[str, Any]) -> frozenset[Mark]:
    rows = _typed(body, "marks", list[dict[str, Any]] | None) or []
    with naming("marks"):
        values = [[row.get(name) for name in Mark._fields] for row in rows]
        return msgspec.convert(values, frozenset[Mark])


class _Class(msgspec.Struct, forbid_unknown_fields=True):
    id: int
    name: str | None = None
    model_index: int | None = None


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError("not valid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} is given twice")
    return values


def _check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f'"version" must be a format version such as {VERSION}, not {version!r}')
    if version > VERSION:
        raise InputError(
            f"it has format version {version}, and this nmsviewer reads up to {VERSION}: "
            "a newer one saved it, so upgrade to open it",
            code="newer_version",
        )


def _field_names(kind: Any) -> list[str]:
    return [one.name for one in fields(kind)]


def _known(values: Any, keys: Collection[str], place: str) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise InputError(f'"{place}" must be there, as an object in braces')
    if unknown := [key for key in values if key not in keys]:
        raise InputError(f"unknown key {unknown[0]!r} in {place}, which takes {', '.join(keys)}")
    return dict(values)


def _typed(values: Mapping[str, Any], key: str, kind: Any) -> Any:
    with naming(key):
        return msgspec.convert(values.get(key), kind)


def _as_id(key: Any) -> Any:
    return int(key) if re.fullmatch(r"\s*-?[0-9]{1,19}\s*", str(key)) else key


def _relative(target: Path, project: Path) -> str:
    """The way from the project's folder to `target`, by the user's links if they lead there."""
    folder, real = Path(os.path.realpath(project)).parent, os.path.realpath(target)
    try:
        way = os.path.relpath(target, project.parent)
        if os.path.realpath(folder / way) != real:
            way = os.path.relpath(real, folder)
    except ValueError:  # on another drive
        way = real
    return Path(way).as_posix()


def _source_to_dict(source: Source, project: Path) -> dict[str, Any]:
    return {
        name: _relative(value, project) if name in PATH_FIELDS else value
        for name, value in source.options.items()
        if value is not None
    }


def _source_from_dict(values: Any, folder: Path) -> Source:
    values = _known(values, Source().options, "source")
    ways = {name: _typed(values, name, str | None) for name in PATH_FIELDS}
    paths: dict[str, Any] = {
        name: Path(os.path.normpath(folder / way)) for name, way in ways.items() if way
    }
    return replace(msgspec.convert(values | dict.fromkeys(ways), Source), **paths)
