"""The top of the workspace: a sentence, a card for each cause, and the counts of what changed."""

from collections import Counter
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QSizePolicy, QWidget

from nmsviewer.diagnosis.errors import MARGIN
from nmsviewer.diagnosis.explanation import Explanation, explain_run
from nmsviewer.evaluation.agreement import Agreement
from nmsviewer.gui.errors.crops import draw_line
from nmsviewer.gui.errors.filters import FILTER, OpenCrops, narrow
from nmsviewer.gui.errors.findings import FINDINGS, Findings
from nmsviewer.gui.errors.items import CAUSES, DIFFERENT, FP, KEPT, MISS, Category, ItemKind, Shift
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model.text import pluralize
from nmsviewer.present.tables import from_a_to_b

_LAST_CHANGE = {
    Shift.MENDED: ("mended", "Show the errors that the last change took away. A drag is one."),
    Shift.NEW: ("new", "Show the errors that the last change brought. A drag is one."),
}
_AGAINST_A = {
    Shift.GAINED: ("gained", "Show the objects that only B finds."),
    Shift.LOST: ("lost", "Show the objects that only A finds."),
    Shift.MENDED: ("FP gone", "Show the false positives that only A has."),
    Shift.NEW: ("FP new", "Show the false positives that only B has."),
}
"""The words and the tooltip of each button."""


def _weigh(now: Snapshot) -> Explanation:
    findings = now[FINDINGS]
    assert findings
    return explain_run(findings.run, now.goal)


_SUMMARY = Computation(
    _weigh,
    lambda now: (now[FINDINGS], now.goal),
    when=lambda now: now[FINDINGS] and now.dataset.truth is not None,
    title="Weighing the causes",
    delay=200,  # it runs NMS about ten times, so it waits for the gallery and for the slider
)


class Headline(Panel):
    """Says what the misses are due to, with a button for the change to try first."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._text = ui.label(wrap=True, name="error summary")
        self._text.setFont(ui.resized(self._text.font(), 1.1))
        self._text.setMinimumHeight(2 * self._text.fontMetrics().lineSpacing() + 4)
        self._text.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self._try = ui.button("try suggestion", "Try It", self._apply, role="primary")
        # It is disabled as soon as it is clicked, which would hand the focus to a card.
        self._try.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(ui.row((self._text, 1), self._try, spacing=14))
        self.follow(self._show, FINDINGS, FINDINGS.status, _SUMMARY, _SUMMARY.status)

    def _show(self, now: Snapshot) -> None:
        findings, waiting = now[FINDINGS], now[_SUMMARY.status].waiting
        explained, name = now[_SUMMARY], now.class_name
        images = pluralize(len(now.dataset), "image")
        scope = f"{name}, in {images}" if name else images
        if explained:
            sentence = explained.summary
        elif findings and findings.agreement:
            sentence = _differences(findings, findings.agreement)
        elif findings and findings.errors is None:
            kept = pluralize(len(findings.run.outcome.keep), "box")
            sentence = (
                f"{kept} kept. Below are the close calls: the "
                f"boxes whose score or overlap is within {MARGIN} of its threshold."
            )
        else:
            sentence = "Weighing the causes…" if waiting else ""
        side = "B, " if now.baseline and now.dataset.truth is not None else ""
        self.setEnabled(not (waiting or now[FINDINGS.status].stale))
        self._text.setText(sentence and f"{side}{scope} · {sentence}")
        self._text.setToolTip(tooltip(sentence) if explained else "")
        suggestion = explained.suggestion if explained else None
        self._try.setVisible(suggestion is not None)
        self._try.setToolTip(tooltip(suggestion.title) if suggestion else "")

    def _apply(self) -> None:
        if (weighed := self.state.now[_SUMMARY]) and (suggestion := weighed.suggestion):
            self.state.adopt(suggestion.settings, suggestion.scoring)


def _differences(findings: Findings, agreement: Agreement) -> str:
    """Return the differences as Photo counts them, and then what pairing the boxes tells."""
    counts = Counter({cause.name: count for cause, count in _count_causes(findings).items()})
    _, *on_scores = agreement.sentences
    lead = (
        f"Of all the kept boxes, only A keeps {counts['only_a']:,}, and only B "
        f"{counts['only_b']:,}. Paired one to one, {agreement.share:.1%} have a partner."
    )
    return " ".join([lead, *on_scores])


class ChangeButtons(Panel):
    """Counts the errors mended and new, or the objects gained and lost. Each opens its crops."""

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state)
        self._open_crops, self._title = open_crops, ui.label(role="muted")
        self._buttons = {}
        for change in _AGAINST_A:
            name = f"{change.name.lower()} errors"
            self._buttons[change] = button = ui.button(name, "", partial(self._choose, change))
            button.setCheckable(True)
            button.setAccessibleName(name.capitalize())
        self.setLayout(ui.row(self._title, *self._buttons.values()))
        state.watch(self._show, FINDINGS, FILTER)

    def _show(self, now: Snapshot) -> None:
        findings, chosen = now[FINDINGS], now[FILTER].change
        self.setHidden(findings is None or findings.against is None)
        if findings is None:
            return
        items, against_a = findings.items, findings.against == "A"
        self._title.setText("B against A:" if against_a else "Last change:")
        offered = dict(_AGAINST_A if against_a else _LAST_CHANGE)
        if against_a and now.models:
            del offered[Shift.MENDED]
        for change, button in self._buttons.items():
            words, tip = offered.get(change, ("", ""))
            button.setText(f"{np.count_nonzero(items.change == change):,} {words}")
            button.setToolTip(tooltip(tip))
            button.setVisible(change in offered)
            button.setChecked(change == chosen)
        if chosen and chosen not in offered:  # its button has gone
            narrow(self.state)

    def _choose(self, change: Shift) -> None:
        self._open_crops(change=change if self._buttons[change].isChecked() else None)


_WIDEST, _HEADING_WIDTH = 250, 100
_SMALL = 0.85


class Card(QAbstractButton):
    """The count of a cause, over a note and a bar for the cause's share."""

    def __init__(self, parent: QWidget, state: State, cause: Category) -> None:
        super().__init__(parent, checkable=True)
        self._state, self._title, self._colour = state, cause.title, cause.kind.look.value.colour
        self._count, self.note, self._share = 0, "", 0.0
        ui.named(self, f"{cause.kind.title.lower()}: {cause.name}", cause.title)
        self.hide()
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setMaximumWidth(ui.font_scaled(_WIDEST))
        self.setFixedHeight(2 * self.fontMetrics().height() + 12)

    def show_count(self, count: int, total: int) -> None:
        """Show a count, and its share of `total`."""
        self._count, self._share = count, count / max(total, 1)
        self.setText(f"{count:,} {self._title}")

    def show_note(self, note: str) -> None:
        """Write the second line."""
        self.note = note
        self.setAccessibleDescription(note)
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(self.maximumWidth(), self.height())

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, frame = self._state.now.theme, QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        lit = self.isChecked() or self.hasFocus() or self.underMouse()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.accent if lit else theme.line), 1))
            painter.setBrush(QColor(theme.selected if self.isChecked() else theme.field))
            painter.drawRoundedRect(frame, 6, 6)
            inner, line = frame.adjusted(8, 3, -6, 0), self.fontMetrics().height()
            bar = QRectF(inner.x(), frame.bottom() - 5, self._share * inner.width(), 2)
            painter.fillRect(bar, QColor(theme.shade(self._colour)))

            bold, small = QFont(self.font()), ui.resized(self.font(), _SMALL)
            bold.setWeight(QFont.Weight.DemiBold)
            painter.setFont(bold)
            draw_line(painter, inner, count := f"{self._count:,} ", theme.text)
            rest = inner.adjusted(painter.fontMetrics().horizontalAdvance(count), 0, 0, 0)
            fits = self.fontMetrics().horizontalAdvance(self._title) < rest.width()
            painter.setFont(self.font() if fits else small)
            draw_line(painter, rest, self._title, theme.text, cut_end=True)
            painter.setFont(small)
            fits = painter.fontMetrics().horizontalAdvance(self.note) < inner.width()
            note = self.note if fits else self.note.replace("recall", "R")
            draw_line(painter, inner.adjusted(0, line + 1, 0, 0), note, theme.muted, cut_end=True)


class CauseCards(Panel):
    """Counts the items by cause. A cause appears once it has any, and then keeps its place."""

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(5)
        self._cards = {cause: Card(self, state, cause) for cause in CAUSES if cause.kind != KEPT}
        for cause, card in self._cards.items():
            card.clicked.connect(lambda on, cause=cause: open_crops(cause=cause if on else None))
        self._totals: dict[ItemKind, ui.ElidedLabel] = {}
        self._headings: dict[ItemKind, QWidget] = {}
        for row, kind in enumerate(dict.fromkeys(cause.kind for cause in self._cards)):
            self._totals[kind] = total = ui.ElidedLabel(f"{kind.title.lower()} total", "metric")
            heading = ui.holding(ui.column(total, ui.label(kind.title, "muted"), spacing=0))
            heading.setFixedWidth(max(heading.sizeHint().width(), ui.font_scaled(_HEADING_WIDTH)))
            self._headings[kind] = heading
            self._grid.addWidget(heading, row, 0)
        self._about = ui.ElidedLabel("about the gains", "muted")
        self._about.setFont(ui.resized(self.font(), _SMALL))
        state.watch(self._show_counts, FINDINGS, "dataset")
        self.follow(self._show_notes, _SUMMARY, FINDINGS)
        self.follow(self._show_chosen, FILTER)

    def _show_counts(self, now: Snapshot) -> None:
        findings, has_truth = now[FINDINGS], now.dataset.truth is not None
        counts = _count_causes(findings)
        for kind, heading in self._headings.items():
            applies = kind != DIFFERENT or bool(findings and findings.agreement)
            heading.setVisible(applies and has_truth == (kind in (MISS, FP)))
            self._totals[kind].setText(f"{_total(counts, kind):,}" if findings else "–")
        occur = counts + _count_causes(findings and findings.of_a)
        columns = Counter[ItemKind]()
        for cause, card in self._cards.items():
            card.show_count(counts[cause], _total(counts, cause.kind))
            has_place = findings is not None and not self._headings[cause.kind].isHidden()
            card.setVisible(has_place and (cause in occur or not card.isHidden()))
            if not card.isHidden():
                columns[cause.kind] += 1
                self._grid.addWidget(card, [*self._headings].index(cause.kind), columns[cause.kind])
        used = max(columns.values(), default=0)
        self._grid.addWidget(self._about, len(self._totals), 1, 1, used + 1)
        for column in range(1, len(self._cards)):  # the one after the cards takes what is left
            self._grid.setColumnStretch(column, 1000 if column <= used else int(column == used + 1))

    def _show_notes(self, now: Snapshot) -> None:
        """Write how B differs from A, what mending a cause would gain, or what it means."""
        notes, about = dict.fromkeys(self._cards, ""), ""
        if (findings := now[FINDINGS]) and findings.of_a:
            a, b = _count_causes(findings.of_a), _count_causes(findings)
            notes |= {c: from_a_to_b(a[c], b[c]) for c in self._cards if c.kind != DIFFERENT}
            kinds = (
                k for k, one in self._headings.items() if k != DIFFERENT and not one.isHidden()
            )
            totals = (f"{k.title} {from_a_to_b(_total(a, k), _total(b, k))}" for k in kinds)
            about = f"From A to B:  {'.  '.join(totals)}"
        elif now.dataset.truth is None:
            notes = {cause: cause.meaning for cause in self._cards}
        elif explained := now[_SUMMARY]:
            metric = "AP" if now.class_name else "mAP"
            notes |= {c: _gain(explained, c, metric) for c in self._cards if c.kind in (MISS, FP)}
            measure = f"{metric}@{now.scoring_in_force.match_iou:g}"
            about = f"Under each count: what mending it alone adds to {measure} and recall"
        self._about.setText(about)
        for cause, card in self._cards.items():
            card.show_note(note := notes[cause])
            tip = f"{cause.meaning}: {note}" if note and about else cause.meaning
            card.setToolTip(tooltip(tip))

    def _show_chosen(self, now: Snapshot) -> None:
        for cause, card in self._cards.items():
            card.setChecked(cause == now[FILTER].cause)


def _count_causes(findings: Findings | None) -> Counter[Category]:
    if findings is None:
        return Counter()
    counts = np.bincount(findings.items.columns.cause[findings.items.is_error])
    return Counter(dict(zip(CAUSES, counts.tolist(), strict=False)))


def _total(counts: Counter[Category], kind: ItemKind) -> int:
    return sum(count for cause, count in counts.items() if cause.kind == kind)


def _gain(explained: Explanation, cause: Category, metric: str) -> str:
    gain = explained.gains["misses" if cause.kind == MISS else "false_positives"][cause.name]
    if gain["mAP"] is None:
        return ""
    recall = f"  recall {gain['recall']:+.3f}" if cause.kind == MISS else ""
    return f"{metric} {gain['mAP']:+z.3f}{recall}"
