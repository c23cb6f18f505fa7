"""Everything that the window shows, as one frozen value: a document, a view and results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mode
from typing import Any, cast

from nmsviewer.evaluation import Run
from nmsviewer.gui.render.viewport import Background
from nmsviewer.gui.state.fields import Field, T
from nmsviewer.gui.state.opened import Missing, Models, no_data
from nmsviewer.gui.state.results import BoxExplanation, ImageResult, Selection
from nmsviewer.io.common.atomic import Guard, inputs_of
from nmsviewer.io.project import Against, Project
from nmsviewer.io.scenes import Lesson, Stage
from nmsviewer.model import Array, Dataset, Goal, Scoring, Settings
from nmsviewer.model.dataset import Mark
from nmsviewer.model.defaults import classes_that_count
from nmsviewer.model.edits import with_unfinished
from nmsviewer.model.messages import Notice
from nmsviewer.model.scene import Scene
from nmsviewer.model.settings import Zone
from nmsviewer.model.slices import plain_tag
from nmsviewer.model.source import Annotation, ClassMap, Edits
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import THEMES, Theme

NOTHING = no_data()
_NO_RUN = Run(NOTHING)

NO_WORDS = Lesson("", "", "", Scene(), Settings(), Scoring())

SETTINGS_OF = {"A": "baseline", "B": "settings"}
"""The field that holds each side's settings."""

WORKSPACES = {
    "photo": "The image and its boxes, with the metrics",
    "errors": "Every miss and false positive, with its cause",
    "tune": "The heat map, the best thresholds, and the tables",
    "learn": "Lessons, the step-through and the sandbox",
}
"""What each workspace is for."""


@dataclass(frozen=True)
class Layers:
    """Which kinds of box the canvas draws, and whether it labels them and dims the image."""

    kept: bool = True
    suppressed: bool = True
    low_score: bool = False
    false: bool = True
    missed: bool = True
    truth: bool = False
    tiles: bool = True
    shared: bool = True
    only_a: bool = True
    only_b: bool = True
    labels: bool = True
    dimmed: bool = True
    by_class: bool = False
    """Give each class a colour, and not each pile."""

    @property
    def before(self) -> bool:
        """Whether the candidates are all drawn alike, as they are before NMS."""
        return self.suppressed and not self.kept

    @property
    def dimming(self) -> float:
        """How much of a bright image is veiled. Thin lines need a darker ground than bold ones."""
        return 0 if not self.dimmed else 0.55 if self.suppressed else 0.25


@dataclass(frozen=True, eq=False)
class Reveal:
    """A request to zoom to a box, or to the whole image. Asking twice zooms twice."""

    box: Array | None = None


@dataclass(frozen=True, eq=False)
class Message:
    """What the banner shows: a text, or else the notices whose advice is not yet followed."""

    text: str = ""
    error: bool = True
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Activity:
    """Work in progress, as the status line shows it. `total` is 0 where it is unknown."""

    text: str
    done: int
    total: int
    cancel: Callable[[], None]


@dataclass(frozen=True)
class Review:
    """The image that is being labelled, and its objects once the user has changed any."""

    image: int
    """Its position among all the images, finished or not."""
    objects: tuple[Annotation, ...] | None = None


@dataclass(frozen=True, eq=False)
class Document:
    """The user's work: what is open, and the choices that a project or a scene saves."""

    loaded: Dataset = NOTHING
    models: Models | None = None
    """While A is another model, both. `loaded` is then their `b`."""
    settings: Settings = field(default_factory=Settings)
    baseline: Settings | None = None
    """While comparing, the settings of A. `settings` are then those of B."""
    scoring: Scoring = field(default_factory=Scoring)
    """The scoring as it was chosen, which may leave the cap and the clipping to the data."""
    goal: Goal = field(default_factory=Goal)
    marks: frozenset[Mark] = frozenset()
    edits: Edits = ()
    """The edits of the ground truth. `loaded` follows them."""
    review: Review | None = None

    project: Path | None = None
    missing: Missing | None = None
    """The files of the project that have gone, if any have."""
    saved: Project | None = None
    """`choices`, as they were opened or last saved."""

    scene: Scene | None = None
    lesson: Lesson | None = None
    draft: Lesson = NO_WORDS
    """The sandbox's words and its choice of controls. `as_lesson` joins them with its scene."""
    sandbox: Lesson | None = None
    """The sandbox as the user left it, kept while a lesson or data is open."""
    saved_scene: Lesson | None = None
    """The sandbox as it is on disk."""

    @property
    def saved_settings(self) -> Settings:
        """The settings as a file holds them: with each class's name, so they suit other data."""
        return self._portable(self.settings, of_a=False)

    @property
    def saved_baseline(self) -> Settings | None:
        """Like `saved_settings`, for A."""
        return self.baseline and self._portable(self.baseline, of_a=True)

    def _portable(self, settings: Settings, *, of_a: bool) -> Settings:
        if {*settings.only_classes} == {*classes_that_count(self.loaded)}:  # the data's choice
            settings = replace(settings, only_classes=())
        settings = settings.with_records(self.loaded.classes)
        if self.missing and self.scene is None:
            return self.missing.whole_settings(settings, self.loaded.classes, of_a=of_a)
        return settings

    @property
    def class_map(self) -> ClassMap | None:
        """The classes that were renamed at loading."""
        return self.loaded.source.class_map if self.loaded.source else None

    @property
    def all_edits(self) -> Edits:
        """`edits`, with the work so far on an image under review: it is saved, but not counted."""
        if self.review is None or self.review.objects is None:
            return self.edits
        as_edited = replace(self.loaded, edits=self.edits)
        return with_unfinished(as_edited, self.review.image, self.review.objects)

    @property
    def choices(self) -> Project | None:
        """The work that counts as unsaved when it changes. None for data from no files.

        That is the project, missing files included, without the image on show.
        """
        if (source := self.loaded.source) is None:
            return None
        if self.review and self.all_edits:
            source = replace(source, edits=self.all_edits)
        baseline, of_a = self.saved_baseline, self.models.a.source if self.models else None
        against = Against(of_a, baseline) if baseline else None
        if missing := self.missing:
            source, against = missing.whole_source(source), missing.against or against
        settings = self.saved_settings
        return Project(source, settings, self.scoring, None, self.marks, self.goal, against)

    @property
    def in_sandbox(self) -> bool:
        return self.scene is not None and self.lesson is None

    @property
    def as_lesson(self) -> Lesson | None:
        """The open lesson or the sandbox, with its scene and settings as they are now."""
        if self.scene is None:
            return None
        words = self.lesson or self.draft
        return replace(words, scene=self.scene, settings=self.settings, scoring=self.scoring)

    @property
    def guard(self) -> Guard:
        """Protects the open data. A file dialog asks before it replaces any other file."""
        inputs = [*inputs_of(self.loaded), *(inputs_of(self.models.a) if self.models else ())]
        return Guard(inputs, overwrite=True)


@dataclass(frozen=True, eq=False)
class View:
    """Where the user is, and how the document is shown."""

    workspace: str = "photo"
    """One of `WORKSPACES`. The way into Learn and out of it is through `State`'s methods."""
    folded: frozenset[str] = frozenset()
    """The side panels that are put away: left, right or both."""
    lists: bool = False
    """Photo shows its right panel, with the lists. At first the image has that room."""
    image: int = 0
    image_order: tuple[int, ...] | None = None
    """The images in the order of their table, which Next and Previous follow."""
    layers: Layers = field(default_factory=Layers)
    side: str = "difference"
    """While comparing, what the canvas shows: "difference", "A", "B", or both "apart"."""
    all_images: bool = True
    sketch: Zone | None = None
    """While a zone is being drawn, its corners so far."""
    hovered: Selection | None = None
    selected: Selection | None = None
    reveal: Reveal | None = None
    track: int | None = None
    """The id of the track that is followed from frame to frame."""
    playing: bool = False
    """The frames are being played or scrubbed."""
    stepping: bool = False
    step: int = 0
    """The position in the step-through."""
    stage: Stage = Stage.TEXT
    """How far the lesson has got."""
    writing: bool = False
    """The form of the sandbox's words is on show."""
    draws: str = "candidate"
    """What a drag draws in a scene: a "candidate" or an "object"."""
    drawn_class: str = ""
    """In a review, the class that the user chose for the boxes that are drawn."""
    presenting: bool = False
    theme: Theme = THEMES["dark"]

    @property
    def magnification(self) -> float:
        """How many times their usual size text and lines are."""
        return 1.5 if self.presenting else 1


@dataclass(frozen=True, eq=False)
class Results:
    """What follows from the document and the view: at once, or when a worker has found it."""

    dataset: Dataset = NOTHING
    """`loaded`, with only the objects that count."""
    class_filter: int | None = None
    """The label of the class that the user has chosen, if it is one alone among several."""
    current: Dataset = NOTHING
    """The image on show. In a review it has no truth, and need not be one of `dataset`."""
    annotations: tuple[Annotation, ...] = ()
    """In a review, the image's objects so far. Until they are changed, those are its kept boxes."""
    scope: Dataset = NOTHING
    """What the metrics describe: `dataset` or `current`."""
    baseline_dataset: Dataset = NOTHING
    """`dataset` for A. Unless A is another model, the two are the same object."""
    baseline_current: Dataset = NOTHING
    """Likewise, `current` for A."""
    scoring_in_force: Scoring = _NO_RUN.scoring
    """`scoring`, with the cap and the clipping decided on all of `loaded`."""
    runs: Mapping[str, Run] = field(default_factory=lambda: {"B": _NO_RUN})
    """B and, while comparing, A before it, on `dataset`. Only a worker reads their results."""
    runs_in_scope: Mapping[str, Run] = field(default_factory=lambda: {"B": _NO_RUN})
    """The runs of the same sides on `scope`."""

    background: Background | None = None
    result: ImageResult | None = None
    table_result: ImageResult | None = None
    """`result`, changing less often: tables take longer to repaint than the canvas."""
    explanation: BoxExplanation | None = None
    activities: Mapping[object, Activity] = field(default_factory=dict)
    message: Message | None = None
    status: str | None = None

    declared: Mapping[Field[Any], Any] = field(default_factory=dict)
    """The values of the fields that parts of the window declare. Read one as `now[field]`."""

    def __getitem__(self, key: Field[T]) -> T:
        return cast(T, self.declared.get(key, key.default))


@dataclass(frozen=True, eq=False)
class Snapshot(Document, View, Results):
    """All that the window shows at one time. `State.watch` takes the names of the fields."""

    def as_chosen(self, scoring: Scoring) -> Scoring:
        """Return `scoring`, leaving to the data each field that only repeats what the data decided.

        A remedy is worked out with `scoring_in_force`. Applying it must not fix the cap for good.
        """
        given, decided = vars(scoring), vars(self.scoring_in_force)
        same = [name for name in ("eval_cap", "clip") if given[name] == decided[name]]
        return replace(scoring, **{name: vars(self.scoring)[name] for name in same})

    @property
    def as_project(self) -> Project | None:
        """`choices` with the image on show: all that a project saves."""
        unmoved = self.missing if self.image == 0 else None  # its image may be among the missing
        image = unmoved.project.image if unmoved else self.dataset.images[self.image].name
        return (project := self.choices) and replace(project, image=image)

    @property
    def between_frames(self) -> bool:
        """Whether one frame is still on show, with its result, while another is being prepared."""
        if self.result is None or self.background is None:
            return False
        shown, wanted = self.result.dataset.images[0], self.current.images[0]
        are_frames = shown.frame is not None and wanted.frame is not None
        return are_frames and shown is self.background.info and shown is not wanted

    @property
    def light_ground(self) -> bool:
        """Whether the boxes lie on the light theme's plain ground, and not on an image."""
        return self.scene is not None and self.scene.photo is None and self.theme.light

    @property
    def shows_difference(self) -> bool:
        """Whether the canvas draws what only A or only B keeps, in place of one result."""
        return self.baseline is not None and self.side in ("difference", "apart")

    @property
    def class_name(self) -> str | None:
        """The name of the class that is chosen, if one is."""
        return None if self.class_filter is None else self.dataset.classes.names[self.class_filter]

    def to_search(self, side: str = "B") -> Run:
        """Return a side's run in scope, with any chosen class's own thresholds as the shared ones.

        A search varies only those, so it would otherwise leave that class as it is.
        """
        run, label = self.runs_in_scope[side], self.class_filter
        class_id = None if label is None else self.dataset.classes.ids[label]
        return run if label is None else run.changed(run.settings.as_shared(class_id))

    @property
    def reviewing(self) -> bool:
        """Whether the photo on show is being labelled."""
        return self.review is not None and self.workspace == "photo"

    @property
    def can_review(self) -> bool:
        """Whether there are a model's boxes on photos to review, and no comparison."""
        has_photos = any(one.path or one.pixels is not None for one in self.loaded.images[:9])
        return has_photos and not (self.baseline or self.workspace == "learn")

    @property
    def drawn_kind(self) -> str:
        """What a drag draws now: in a review, always an object."""
        return "object" if self.reviewing else self.draws

    @property
    def new_class(self) -> str:
        """The class of a box that is drawn in a review: the chosen one, or else the commonest."""
        classes = self.loaded.classes
        used = [one.class_name for one in self.annotations if one.class_name]
        first = [classes.key_of(id) for id in classes.find_all(self.settings.only_classes)]
        return self.drawn_class or mode(used or first or classes.names or ["object"])

    @property
    def can_draw_zone(self) -> bool:
        """Whether there is a photo of known size to draw a zone on."""
        return self.workspace != "learn" and self.current.images[0].size is not None

    @property
    def slice_tag(self) -> str | None:
        """The tag to slice by: the one in force, or else one that plainly forms groups."""
        return self.scoring.by or plain_tag(self.loaded.unfiltered)

    @property
    def coverage(self) -> str:
        """The images and classes that the metrics cover, such as "39 images, all classes"."""
        is_on_show = len(self.scope) == 1 and not self.reviewing
        images = "this image" if is_on_show else pluralize(len(self.scope), "image")
        only, known = [*self.settings.only_classes], self.loaded.classes.by_id
        classes = pluralize(len(only), "class") if only else "all classes"
        if len(only) == 1 and only[0] in known:
            classes = known[only[0]].name or classes
        return f"{images}, {classes}"

    @property
    def has_right_panel(self) -> bool:
        """Whether the workspace has anything to put on its right."""
        if self.workspace == "tune":
            return self.dataset.truth is not None
        return self.workspace in ("photo", "learn") and not self.reviewing

    def is_folded(self, side: str) -> bool:
        """Return whether the left or the right panel is put away."""
        is_lists = side == "right" and self.workspace == "photo"
        return not self.lists if is_lists else side in self.folded

    def image_after(self, steps: int) -> int | None:
        """Return the image that is `steps` further in `image_order`, or None past either end."""
        if self.reviewing:
            return None
        order = self.image_order or range(len(self.dataset))
        position = (order.index(self.image) if self.image in order else -1) + steps
        return order[position] if 0 <= position < len(order) else None
