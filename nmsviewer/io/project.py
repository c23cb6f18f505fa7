"""Settings and projects on disk: JSON documents that say their kind and their format version."""

import inspect
import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import NODEFAULT, UNSET

from nmsviewer.io.common import limits
from nmsviewer.io.common.atomic import FORMAT_KEY, NO_INPUTS, Guard, write_atomically
from nmsviewer.io.common.files import Decoder, ends_of, lenient_text
from nmsviewer.model import ClassInfo, Goal, InputError, Scoring, Settings, Source
from nmsviewer.model.dataset import Mark
from nmsviewer.model.source import PATH_FIELDS, ClassMap

VERSION = 3
MAX_DOCUMENT_BYTES = 32 << 20
_ID = re.compile(r"\s*-?[0-9]{1,19}\s*")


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


def _struct_of(record: Any, **types: Any) -> Any:
    """Return a Struct with just the fields of a record, or their other `types`; None omits one."""
    spec = [
        (name, types.get(name, one.annotation), NODEFAULT if one.default is one.empty else UNSET)
        for name, one in inspect.signature(record).parameters.items()
        if types.get(name, True)
    ]
    return msgspec.defstruct(record.__name__, spec, forbid_unknown_fields=True)


def _given(struct: msgspec.Struct) -> dict[str, Any]:
    """Return the fields of a `_struct_of` that the file holds."""
    return {k: value for k, value in msgspec.structs.asdict(struct).items() if value is not UNSET}


# Settings and Scoring check their own values, in their own words.
_SettingsFields = _struct_of(Settings, **dict.fromkeys(vars(Settings()), Any))
_ScoringFields = _struct_of(Scoring, **dict.fromkeys(vars(Scoring()), Any))
_GoalFields: Any = _struct_of(Goal)
_ClassFields: Any = _struct_of(ClassInfo)
_MarkFields: Any = _struct_of(Mark)
_SourceFields: Any = _struct_of(Source, passed_over=None, **dict.fromkeys(PATH_FIELDS, str | None))


class _WithSettings(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    settings: dict[str, Any] = {}
    classes: list[_ClassFields] | None = None

    def with_records(self) -> Settings:
        """Return the settings, with each class's record for its id. Version 1 has no records."""
        records = {row.id: ClassInfo(**_given(row)) for row in self.classes or ()}
        return settings_from_dict(self.settings).map_classes(lambda key: [records.get(key, key)])


class _SettingsFile(_WithSettings, kw_only=True):
    settings: dict[str, Any]
    goal: _GoalFields | None = None
    scoring: dict[str, Any] | None = None
    class_map: ClassMap | None = None


class _Against(_WithSettings):
    source: _SourceFields | None = None

    def opened(self, folder: Path) -> Against:
        source = self.source and _source_in(folder, self.source)
        with limits.naming("against"):
            if source and source.candidates is None:
                raise InputError('its "source" needs "candidates"')
            return Against(source, self.with_records())


class _ProjectFile(_WithSettings):
    source: _SourceFields
    scoring: dict[str, Any] = {}
    image: str | None = None
    marks: list[_MarkFields] | None = None
    goal: _GoalFields = msgspec.field(default_factory=_GoalFields)
    against: _Against | None = None
    merge_groups: bool | None = None


def write_document(
    path: Path, kind: str, body: Mapping[str, Any], guard: Guard = NO_INPUTS
) -> None:
    """Write `body` as JSON, under its kind and the format version."""
    document = {"format": f"nmsviewer-{kind}", "version": VERSION, **body}
    # Plain ASCII, with escapes, survives any editor's choice of encoding.
    write_atomically(path, f"{json.dumps(document, indent=2)}\n".encode("ascii"), guard)


def read_document(path: Path, kind: str) -> dict[str, Any]:
    """Return the body of a document of this kind, in this or an older format version."""
    text = Decoder().read(Path(path), MAX_DOCUMENT_BYTES)
    with limits.reading(path), limits.naming(path):
        try:
            body = json.loads(text)
        except ValueError as error:
            raise InputError(f"not valid JSON: {error}") from error
        found = body.pop("format", None) if isinstance(body, dict) else None
        if found != f"nmsviewer-{kind}":
            instead = f", but has {found!r}" if isinstance(found, str) else ""
            raise InputError(f'not a {kind} file: it needs "format": "nmsviewer-{kind}"{instead}')
        if type(version := body.pop("version", None)) is not int or version < 1:
            raise InputError(f'"version" must be a number such as {VERSION}, not {version!r}')
        if version > VERSION:
            raise InputError(
                f"it has format version {version}, and this nmsviewer reads up to {VERSION}: "
                "a newer one saved it, so upgrade to open it",
                code="newer_version",
            )
    if version == 1 and isinstance(body.get("source"), dict):
        body["source"].setdefault("upright", True)  # as rotated boxes were then read
        if isinstance(body.get("scoring"), dict):
            body["scoring"].setdefault("clip", False)  # there was no clipping yet
    return dict(body)


def saved_kind(path: Path) -> str | None:
    """Return the kind that a file claims, even a damaged one; None if nmsviewer did not save it."""
    found = FORMAT_KEY.search(lenient_text(ends_of(Path(path), 2 << 20)))
    return found[1] if found else None


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    """Return settings as JSON has them: with lists, and class ids as text where they are keys."""
    plain = settings.map_classes(lambda key: [key.id if isinstance(key, ClassInfo) else key])
    return dict(json.loads(json.dumps(asdict(plain))))


def settings_from_dict(values: Any) -> Settings:
    """Return settings from their JSON. Absent fields take their defaults."""
    with limits.naming("settings"):
        given = _given(msgspec.convert(values, _SettingsFields))
    for name in ("class_score", "class_iou"):
        if isinstance(by_class := given.get(name), dict):
            given[name] = {int(k) if _ID.fullmatch(str(k)) else k: v for k, v in by_class.items()}
    return Settings(**given)


def scoring_from_dict(values: Any) -> Scoring:
    """Return a `Scoring` from its JSON. Absent fields take their defaults."""
    with limits.naming("scoring"):
        given = _given(msgspec.convert(values, _ScoringFields))
    return Scoring(**given)


def save_settings(path: Path, saved: SavedSettings, guard: Guard = NO_INPUTS) -> None:
    """Write settings that have been through `with_records`."""
    present = {key: value for key, value in asdict(saved).items() if value}
    write_document(path, "settings", present | _settings_body(saved.settings), guard)


def open_settings(path: Path) -> SavedSettings:
    """Return what a settings file holds."""
    body = read_document(path, "settings")
    with limits.naming(path):
        file = msgspec.convert(body, _SettingsFile)
        return SavedSettings(
            file.with_records(),
            None if file.goal is None else Goal(**_given(file.goal)),
            None if file.scoring is None else scoring_from_dict(file.scoring),
            file.class_map,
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
    body, folder = read_document(path, "project"), Path(path).resolve().parent
    with limits.naming(path):
        file = msgspec.convert(body, _ProjectFile)
        project = Project(
            _source_in(folder, file.source),
            file.with_records(),
            scoring_from_dict(file.scoring),
            file.image,
            frozenset(Mark(**_given(mark)) for mark in file.marks or ()),
            Goal(**_given(file.goal)),
            file.against.opened(folder) if file.against else None,
        )
        return _with_groups_mapped(project) if file.merge_groups else project


def class_text(key: int | str | ClassInfo) -> str:
    """Return a class of the settings as a class map names it: by its name, or else by its id."""
    return str((key.name or key.id) if isinstance(key, ClassInfo) else key)


def _with_groups_mapped(project: Project) -> Project:
    """Turn the `merge_groups` of versions 1 and 2 into a class map.

    A group was its counted members, under the lowest id and that member's own thresholds. A mark
    named it "a + b".
    """
    counted = project.settings.only_classes
    groups = [[k for k in own if not counted or k in counted] for own in project.settings.groups]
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


def _relative(target: Path, project: Path) -> str:
    """Return the way from the project's folder to `target`, by the user's links if possible."""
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
        name: _relative(value, project) if name in PATH_FIELDS else msgspec.to_builtins(value)
        for name, value in source.options.items()
        if value is not None
    }


def _source_in(folder: Path, saved: msgspec.Struct) -> Source:
    """Return a saved source, whose paths start from `folder`."""
    given = _given(saved)
    for name in given.keys() & PATH_FIELDS:
        given[name] = Path(os.path.normpath(folder / given[name])) if given[name] else None
    return Source(**given)
