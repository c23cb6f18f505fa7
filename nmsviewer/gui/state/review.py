"""Starting and ending a review, and finishing its images."""

from dataclasses import replace

from nmsviewer.diagnosis.review import next_image
from nmsviewer.gui.state.snapshot import Message, Review, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model.edits import unedited, with_review, with_unfinished

_ALL_DONE = Message("Every image has been reviewed.", error=False)


def can_review(now: Snapshot) -> bool:
    """Return whether there are a model's boxes on photos to review, and no comparison."""
    has_photos = any(image.path or image.pixels is not None for image in now.loaded.images[:9])
    return has_photos and not (now.baseline or now.workspace == "learn")


def start_review(state: State, *, this_image: bool = False) -> None:
    """Review the image on show or, by default, any that is under way or else the next."""
    keep_unfinished(state)
    now = state.now
    if this_image:
        names = [image.name for image in unedited(now.loaded).images]
        image: int | None = names.index(now.current.images[0].name)
    else:
        image = now.review.image if now.review else next_image(now.loaded, now.scoring.by)
    if image is None:
        state.set(message=_ALL_DONE)
        return
    state.edit(review=Review(image), workspace="photo", all_images=True, playing=False, sketch=None)


def finish_image(state: State) -> None:
    """Count the image under review as done, and go on to the next."""
    now = state.now
    if now.review is None:
        return
    classes = now.loaded.classes
    looked_for = [classes.key_of(id) for id in now.settings.only_classes if id in classes.by_id]
    edits = with_review(now.loaded, now.review.image, now.annotations, looked_for)
    image = next_image(replace(now.loaded, edits=edits), now.scoring.by)
    state.edit(edits=edits, review=None if image is None else Review(image))
    if image is None:
        state.set(message=_ALL_DONE)


def keep_unfinished(state: State) -> None:
    """Put the work on the image under review among the edits, where it is saved but not counted."""
    now = state.now
    if now.review and (objects := now.review.objects) is not None:
        edits = with_unfinished(now.loaded, now.review.image, objects)
        state.set(edits=edits, review=Review(now.review.image))


def stop_review(state: State) -> None:
    """Leave the image under review unfinished. The next review goes on with it."""
    keep_unfinished(state)
    state.edit(review=None)
