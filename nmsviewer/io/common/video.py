"""The frames of a video, decoded with PyAV when they are asked for.

Frame n is the n-th picture that a player shows, whatever its time. The file is read through once,
without decoding, to learn which packet holds each frame; a decoded frame is then known by its
packet, so neither a variable rate nor an inexact seek can give another in its place.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import suffix_of
from nmsviewer.model import Array, ImageInfo, InputError, Notice
from nmsviewer.model.shell import install_command
from nmsviewer.runtime import task

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer
    from av.video.stream import VideoStream

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts")

# FFmpeg goes by content, and a playlist under a video's name would have it open other addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts", "protocol_whitelist": "file"}
_BUFFER = 1 << 18
_MAX_REORDER = 17
"""How far from its place among the frames a packet can be: 16 B-frames, and their reference."""
_RECENT_PIXELS, _RECENT_FRAMES = 20_000_000, 16
_PACKET = np.dtype(
    {"names": ["pts", "dts", "place", "size", "key", "shown"], "formats": list("ddqq??")}
)
_opening = Lock()


def is_video(name: str) -> bool:
    """Return whether a name has a video's suffix."""
    return suffix_of(name) in VIDEO_SUFFIXES


def is_video_file(path: Path) -> bool:
    """Return whether a path has a video's suffix, and is no folder."""
    return is_video(path.name) and not path.is_dir()


def video_of(info: ImageInfo) -> Path | None:
    """Return the video of which an image is a frame, if it is one."""
    return info.path if info.path and is_video(info.path.name) else None


def frame_name(frame: int) -> str:
    """Return a frame's name, which is the stem that MOTChallenge gives its image."""
    return f"{frame:06}"


def open_video(path: Path) -> "Video":
    """Return the video in a file. The last few are remembered, while they are unchanged."""
    with limits.reading(path):
        size = limits.checked_size(path, limit=1 << 62)  # it is never in memory
        with _opening:
            return _cached(path.absolute(), size, path.stat().st_mtime_ns)


@lru_cache(maxsize=3)
def _cached(path: Path, *_version: int) -> "Video":
    return Video(path)


class Video:
    """A video's `size` when upright, its `rate` in frames a second, and its frames, from 1."""

    def __init__(self, path: Path) -> None:
        try:
            import av
        except ImportError:
            cause = f"{path}: reading a video needs PyAV: install it with `{install_command('av')}`"
            raise InputError(cause, code="missing_library") from None
        self.path, self._lock = path, Lock()
        self.notices: list[Notice] = []
        self._scaler = av.video.reformatter.VideoReformatter()
        self._recent: deque[tuple[int, VideoFrame]] = deque(maxlen=1)
        self._decoded: Iterator[tuple[int, VideoFrame]] = iter(())
        self._reachable = range(0)
        """The frames, from 0, for which to decode on and not seek."""
        self._needed_from, self._failures = 0, (av.FFmpegError, OSError, _Damage)
        with self._reporting("not a video that can be read, or cut short"):
            self._open(strict=True)
            self.rate = float(self._stream.average_rate or self._stream.guessed_rate or 25)
            self._index()
            first = self._frame(0)
        self._stored = first.width, first.height
        self._turns = round(first.rotation / 90) % 4
        self.size = (first.height, first.width) if self._turns % 2 else self._stored
        room = _RECENT_PIXELS // (first.width * first.height)
        self._recent = deque(self._recent, maxlen=min(room, _RECENT_FRAMES) + 1)

    def __len__(self) -> int:
        return self._count

    def read(self, frame: int) -> Array:
        """Return a frame upright, as height x width x 3 uint8. Any thread may call this."""
        if not 1 <= frame <= len(self):
            raise InputError(f"{self.path}: no frame {frame:,}, as it has {len(self):,}")
        with self._lock, self._reporting(f"frame {frame:,} is damaged, or follows damage"):
            picture = self._scaler.reformat(self._frame(frame - 1), *self._stored, "rgb24")
            # A copy: the array would otherwise share the memory of a frame that is kept.
            return np.rot90(picture.to_ndarray(), self._turns).copy()

    @contextmanager
    def _reporting(self, what: str) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            self._reachable = range(0)
            raise InputError(f"{self.path}: {what}", code="damaged_video") from error

    def _open(self, *, strict: bool) -> None:
        import av

        self._strict = strict
        self._file = av.open(
            _Unlocked(self.path),
            "r",
            buffer_size=_BUFFER,
            container_options=_CONTAINERS,
            metadata_errors="replace",
        )
        stream = self._file.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f"{self.path}: holds no video that can be decoded", code="no_video")
        self._stream, codec = stream, stream.codec_context
        limits.check(codec.width * codec.height, limits.MAX_PIXELS, "pixels", self.path)
        if strict:  # or it would paint over damage, and only mark the frame
            codec.options = {"err_detect": "explode"}

    def _index(self) -> None:
        """Learn each packet's frame (-1 for none), and those from which decoding can start."""
        packets, whole = _list_packets(self._file, self._stream, self.path)
        self._packets, keys = packets, np.flatnonzero(packets["key"])
        if not len(keys):
            raise _Damage
        reorders = bool(self._stream.codec_context.has_b_frames)
        times = packets["pts"]
        # AVI stores no times of showing: FFmpeg guesses them.
        if (reorders and self._file.format.name == "avi") or not _in_order(times):
            times, decodes = self._order_by_decoding(int(keys[0]))
            whole &= decodes
        shown = packets["shown"] & (times >= times[keys[0]]) & (np.arange(len(times)) >= keys[0])
        ordered = np.sort(times[shown])
        self._frame_of = np.where(shown, np.searchsorted(ordered, times), -1)
        self._keys = keys[~np.isnan(times[keys])]
        self._key_frames = np.searchsorted(ordered, times[self._keys])
        # After a seek, frames that refer back past the key frame look like damage. An open GOP has
        # them, and so has intra-refresh, which gives no picture until it has built up a whole one.
        is_open = (np.append(times, np.inf)[self._keys + 1] < times[self._keys]).any()
        if delay := self._delay_after_seek():
            self._key_frames[1:] += 2 * delay + _MAX_REORDER
        self._open(strict=not (is_open or delay))
        # Frames that belong between the last few may be among those that are lost.
        self._count = len(ordered) - (0 if whole else _MAX_REORDER if reorders else 1)
        if self._count < 1:
            raise _Damage
        if not whole:
            text = f"{self.path} is damaged or cut short: it is read up to frame {self._count:,}."
            self.notices.append(Notice(text, warning=True, code="damaged_video"))

    def _delay_after_seek(self) -> int:
        """Return how many frames give no picture when decoding starts at the second key frame."""
        self._open(strict=False)
        with suppress(*self._failures, IndexError):  # there may be no second
            packet, _ = next(self._decode_from(int(self._keys[1])), (-1, None))
            return max(int(self._frame_of[packet] - self._key_frames[1]), 0)
        return 0

    def _order_by_decoding(self, first: int) -> tuple[Array, bool]:
        """Return each packet's place in the order of showing or NaN, and whether all decode."""
        order = np.full(len(self._packets), np.nan)
        try:
            for done, (packet, _) in enumerate(self._decode_from(first, skips=False)):
                task.report("Counting frames", done, len(order))
                order[packet] = done
        except self._failures:
            return order, False
        return order, True

    def _frame(self, index: int) -> "VideoFrame":
        for recent, picture in self._recent:
            if recent == index:
                return picture
        key = max(int(np.searchsorted(self._key_frames, index, "right")) - 1, 0)
        start = int(self._key_frames[key])
        if index not in self._reachable or start > self._reachable.start + _MAX_REORDER:
            self._decoded = self._decode_from(int(self._keys[key]))
            self._reachable = range(start, len(self))
        # Those just before are decoded too, so that a step back is quick.
        self._needed_from = max(index + 1 - (self._recent.maxlen or 1), self._reachable.start)
        self._reachable = range(self._needed_from, len(self))
        for packet, picture in self._decoded:
            if (found := int(self._frame_of[packet])) >= self._reachable.start:
                self._recent.append((found, picture))
                self._reachable = range(found + 1, len(self))
            if found == index:
                return picture
            if found > index:
                break
            task.current().check()
        raise _Damage

    def _decode_from(self, first: int, skips: bool = True) -> Iterator[tuple[int, "VideoFrame"]]:
        """Yield the frames from a key packet on, as they are shown, each with its packet."""
        packets = islice(self._packets_from(first), len(self._packets) - first)
        codec = self._stream.codec_context
        codec.flush_buffers()
        for number, packet in enumerate(chain(packets, [None]), first):
            if packet is not None:
                packet.pts = number  # the frame will carry it
                unneeded = skips and self._frame_of[number] < self._needed_from
                codec.skip_frame = "NONREF" if unneeded else "DEFAULT"
            for picture in codec.decode(packet):
                if picture.is_corrupt or picture.pts is None:
                    raise _Damage
                yield picture.pts, picture

    def _packets_from(self, first: int) -> Iterator["Packet[VideoStream]"]:
        """Return the packets from one on: by a seek or, if that goes astray, from the start."""
        wanted = self._packets[first]
        time = np.fmin(wanted["dts"], wanted["pts"])
        if wanted["place"] >= 0 and not np.isnan(time):
            with suppress(*self._failures):
                self._file.seek(int(time), stream=self._stream)
                for packet in (packets := _demux(self._file, self._stream)):
                    if packet.pos == wanted["place"]:
                        return chain([packet], packets)
                    if (packet.pos or 0) > wanted["place"]:
                        break
        self._open(strict=self._strict)
        return islice(_demux(self._file, self._stream), first, None)


class _Unlocked:
    """A file that is open only during each read: Windows lets nobody move or delete an open one.

    FFmpeg calls the methods, which must not raise: it would call them again, and PyAV would print.
    """

    def __init__(self, path: Path) -> None:
        self.name, self._path, self._size, self._place = path.name, path, path.stat().st_size, 0

    def read(self, size: int) -> bytes:
        data = b""  # a file that has gone counts as cut short
        with suppress(OSError), self._path.open("rb", buffering=0) as file:
            file.seek(self._place)
            data = file.read(size)
        self._place += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        place = offset + {os.SEEK_CUR: self._place, os.SEEK_END: self._size}.get(whence, 0)
        if place < 0:
            return -1
        self._place = place
        return place

    def tell(self) -> int:
        return self._place


class _Damage(Exception):
    """A frame is missing, or is not as it was stored."""


def _demux(file: "InputContainer", stream: "VideoStream") -> Iterator["Packet[VideoStream]"]:
    return (packet for packet in file.demux(stream) if packet.size)


def _list_packets(file: "InputContainer", stream: "VideoStream", path: Path) -> tuple[Array, bool]:
    """Return the packets up to any damage to the container, and whether there is none."""
    import av

    whole = True

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal whole
        errors = av.logging.get_last_error()[0]

        def lost_packets() -> bool:  # FFmpeg passes over them, and says so only in its log
            count, last = av.logging.get_last_error()
            return count > errors and last is not None and last[1] == file.format.name

        try:
            for done, packet in enumerate(_demux(file, stream)):
                task.report("Counting frames", done, stream.frames)
                limits.check(done + 1, limits.MAX_FILES, "frames", path)
                if packet.is_corrupt or lost_packets():
                    raise _Damage
                place = -1 if packet.pos is None else packet.pos
                shown = not packet.is_discard
                yield packet.pts, packet.dts, place, packet.size, packet.is_keyframe, shown
            whole = not lost_packets()
        except (av.FFmpegError, _Damage):
            whole = False

    level = av.logging.get_level()
    av.logging.set_level(av.logging.PANIC if level is None else level)  # None counts no errors
    try:
        packets = np.fromiter(rows(), _PACKET)
    finally:
        av.logging.set_level(level)
    if file.format.name == "mpegts":  # it is made of blocks, of one of these sizes
        return packets, whole and any(path.stat().st_size % block == 0 for block in (188, 192, 204))
    listed = [entry.size for entry in stream.index_entries if entry.size]
    if len(packets) < len(listed):  # MP4 and AVI list their packets: keep those before the loss
        agreeing = np.cumprod(packets["size"] == listed[: len(packets)]).sum()
        return packets[:agreeing], False
    return packets, whole


def _in_order(times: Array) -> bool:
    """Return whether the packets' times of showing are all there, differ, and never start anew."""
    order = np.argsort(times)
    moved = np.abs(order - np.arange(len(order))).max()
    return bool((np.diff(times[order]) > 0).all() and moved <= 2 * _MAX_REORDER)
