"""From dropped files, or a folder, to the Source that they make up."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nmsviewer.io.common import files, limits
from nmsviewer.io.common.data_yaml import label_file, split_images
from nmsviewer.io.common.video import is_video
from nmsviewer.io.loading.folder_scan import FEW_FILES, FolderScan, FoundPath, pairings
from nmsviewer.io.readers import BOX_SUFFIXES, sniff
from nmsviewer.io.readers.class_names import read_names
from nmsviewer.model import Advice, AmbiguousInput, InputError, Notice, Reading, Source
from nmsviewer.model.text import join_first, pluralize

_PARTS = ("candidates", "truth", "images", "names")
_MAX_READINGS = 24
_MAX_OPTIONS = 8


def discover(paths: Sequence[Path], *, given: Source | None = None) -> Source:
    """Return the images, candidates, truth and names among `paths`, overridden by `given`.

    Where there are several sets of a kind, raises `AmbiguousInput` with a reading for each.
    """
    paths, given = [Path(path) for path in paths], given or Source()
    if not paths:
        raise InputError("There is nothing to open")
    with limits.reading(paths[0]):
        scan = _scan(paths, given)
        choices = pairings(scan, given)
    if not choices[0].paths:
        cause = f"{join_first(paths)}: found no images, candidates or ground truth"
        if scan.passed_over:
            cause += f". No boxes were recognised in {_listed(scan.passed_over, paths)}"
        raise InputError(cause, code="nothing_found")
    sources = list(dict.fromkeys(source.updated(given) for source in choices))
    if len(sources) > 1:
        raise _ambiguous([_with_unread(s, scan.passed_over) for s in sources], paths)
    unchosen = [f.path for role, sets in scan.boxes.items() if not vars(given)[role] for f in sets]
    return _with_unread(sources[0], scan.passed_over + unchosen)


def _with_unread(source: Source, unread: Sequence[Path]) -> Source:
    """Return the source, having passed over those of `unread` that it does not open."""
    opened = {path.absolute() for path in source.paths}
    sets = {path.absolute() for path in (source.candidates, source.truth) if path}
    unread = [p for p in unread if p.absolute() not in opened and p.absolute().parent not in sets]
    return replace(source, passed_over=tuple(unread) or None)


def passed_over_notices(source: Source) -> list[Notice]:
    """Return a notice of what the search for a source passed over, and it still does not open."""
    if not (unread := _with_unread(source, source.passed_over or ()).passed_over):
        return []
    found = [path.absolute() for path in unread]
    root = found[0].parent
    for path in (*found, *(path.absolute() for path in source.paths)):
        root = next((above for above in (root, *root.parents) if above in path.parents), root)
    text = f"Passed over {pluralize(len(found), 'path')}: {_listed(found, [root])}."
    # With a role still empty, the file that was meant for it may be among them.
    return [Notice(text, not (source.candidates and source.truth), code="passed_over")]


def _listed(found: list[Path], paths: list[Path]) -> str:
    return join_first((_short(path, paths) for path in found), _MAX_OPTIONS)


def _short(path: Path | None, paths: list[Path]) -> Path | None:
    root = paths[0] if paths[0].is_dir() else paths[0].parent
    return path.relative_to(root) if path and path.is_relative_to(root) else path


def _scan(paths: list[Path], given: Source) -> FolderScan:
    scan, loose = FolderScan(files.Decoder(given.encoding)), []
    for path in paths:
        path.stat()
        if given.split and len(yamls := [*path.glob("*.y*ml")]) == 1:
            _add_dataset(scan, yamls[0], given.split)
        elif path.is_dir():
            scan.add_folder(path)
        elif files.is_yaml(path.name) and len(paths) == 1:
            _add_dataset(scan, path, given.split)
        elif files.is_names_file(path.name):
            read_names(path, scan.decoder)
            scan.names.append(path)
        else:
            loose.append(path)
    if videos := [path for path in loose if is_video(path.name)]:
        scan.images, scan.videos = [], []  # a video that is given wins over images in folders
    _add_files(scan, [path for path in loose if path not in videos])
    scan.videos += map(FoundPath, videos)
    if len(paths) == 1:
        _add_companions(scan, paths[0])
    return scan


def _add_dataset(scan: FolderScan, path: Path, split_name: str | None) -> None:
    """Add a data.yaml's split and any candidates near it. With no split, add its folder."""
    try:
        images, lost = split_images(path, scan.decoder, split_name), None
    except InputError as error:
        images, lost = {}, error
    scan.add_folder(path.parent)
    scan.names = []
    if images:
        scan.passed_over = []  # the file says what belongs to the dataset
        scan.add_names(path)
        split = FoundPath(path, frozenset(image.stem for image in images.values()))
        labelled = any(label_file(image).is_file() for image in images.values())
        scan.images, scan.boxes["truth"] = [split], [split] if labelled else []
    elif lost and (split_name or not (scan.images or any(scan.boxes.values()))):
        raise lost
    else:
        read_names(path, scan.decoder)
        scan.names = [path]


def _add_files(scan: FolderScan, paths: list[Path]) -> None:
    """Add files that were given one by one. Several of one image each stand for their folder."""
    groups: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        kind = "image" if files.is_image(path.name) else files.suffix_of(path.name)
        groups.setdefault((path.parent, kind), []).append(path)
    for (folder, kind), group in groups.items():
        stems = frozenset(files.stem_of(path.stem) for path in group)
        whole = FoundPath(folder, stems) if len(group) > 1 else FoundPath(group[0])
        if kind == "image":
            scan.images.append(whole)
            continue
        sniffed = {path: hint for path in group[:FEW_FILES] if (hint := sniff(path, scan.decoder))}
        hints = list(set(sniffed.values()))
        if not sniffed:  # let the reader say what is wrong with it
            scan.boxes["candidates"].append(whole)
        elif len(hints) == 1 and hints[0].one_image:
            scan.add_boxes(whole, hints[0])
        else:
            for path, hint in sniffed.items():
                scan.add_boxes(FoundPath(path), hint)
            scan.passed_over += [path for path in group if path not in sniffed]


def _add_companions(scan: FolderScan, path: Path) -> None:
    """Add what usually goes with one path: an image's boxes, or the images and names of labels."""
    if files.is_image(path.name) and path.is_file():
        for beside in (path.with_suffix(suffix) for suffix in BOX_SUFFIXES):
            if beside.is_file() and (hint := sniff(beside, scan.decoder)):
                scan.add_boxes(FoundPath(beside), hint)
    labels = (path if path.is_dir() else path.parent).absolute()
    for depth, folder in enumerate((labels, labels.parent)):
        twin = folder.parent / "images" / (labels.name if depth else "")
        if folder.name.startswith("labels") and twin.is_dir() and not scan.images:
            scan.images.append(FoundPath(twin))
    if path.is_file() and not scan.images:
        images = (path.with_suffix(suffix) for suffix in files.IMAGE_SUFFIXES)
        scan.images += [FoundPath(image) for image in images if image.is_file()][:1]
    if any(scan.boxes.values()) and not scan.names:
        # Only inside a YOLO dataset is a data.yaml further up sure to be about these labels.
        inside = any("labels" in item.path.parts for item in scan.boxes["truth"])
        for folder in labels.parents[:2] if inside else ():
            for name in files.contents(folder)[0]:
                if files.is_yaml(name):
                    scan.add_names(folder / name)


def _ambiguous(sources: list[Source], paths: list[Path]) -> AmbiguousInput:
    choices = {part: sorted({getattr(s, part) for s in sources} - {None}) for part in _PARTS}
    open_parts = differing = [part for part in _PARTS if len(choices[part]) > 1]
    # One part often settles the rest: a model its truth, or a truth its images.
    deciding = [part for part in open_parts if len(choices[part]) == len(sources)][:1]
    open_parts = deciding or open_parts
    what = f"there is more than one set to open ({len(sources):,} in all)"
    # Candidates that each have their own truth or images are sequences or splits, not models.
    if deciding == ["candidates"] and len(sources) not in (
        len(choices["truth"]),
        len(choices["images"]),
    ):
        sources = sorted(sources, key=lambda source: str(source.candidates))
        models = _listed(choices["candidates"], paths)
        what = f"it holds the candidates of more than one model ({models}): choose one"

    def description(source: Source) -> str:
        parts = ((part, _short(getattr(source, part), paths)) for part in differing)
        return ", ".join(f"{part}: {path or 'none'}" for part, path in parts)

    first, *others = (Advice.one_of(part, choices[part][:_MAX_OPTIONS]) for part in open_parts)
    return AmbiguousInput(
        f"{join_first(paths)}: {what}",
        [Reading(description(source), source) for source in sources[:_MAX_READINGS]],
        code="ambiguous_files",
        advice=sum(others, first),
    )
