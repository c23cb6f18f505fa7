import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import read_image
from nmsviewer.io.common.video import open_video
from nmsviewer.io.loading.discover import discover
from nmsviewer.model import AmbiguousInput, InputError
from tests.videos import HEIGHT, WIDTH, number_in, write_video

UNEVEN = np.cumsum(np.random.default_rng(1).integers(1, 9, 60)).tolist()
KINDS = {
    "b-frames.mp4": {},
    "b-frames.mkv": {},
    "b-frames.avi": {},
    "b-frames.ts": {},
    "open-gop.mp4": {"x264-params": "keyint=18:bframes=3:b-adapt=0:scenecut=0:open-gop=1"},
    "intra-refresh.mp4": {"x264-params": "intra-refresh=1:keyint=12:bframes=0:scenecut=0"},
    "intra-refresh.mkv": {"x264-params": "intra-refresh=1:keyint=12:bframes=2:scenecut=0"},
    "variable.mp4": {"times": UNEVEN},
    "variable.mkv": {"times": UNEVEN},
    "late start.MOV": {"times": list(range(500, 560))},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "quarter.mp4": {"rotation": 90},
    "half.mp4": {"rotation": 180},
    "three-quarters.mp4": {"rotation": -90},
    "mpeg4.avi": {"codec": "mpeg4", "bf": "2"},
    "mjpeg.avi": {"codec": "mjpeg"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2"},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=20:log-level=none:pools=none"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "20", "cpu-used": "8"},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_is_exact_in_any_order(tmp_path, name):
    video = open_video(write_video(tmp_path / name, **KINDS[name]))
    assert (len(video), video.size, video.notices) == (60, (WIDTH, HEIGHT), [])
    jumps = np.random.default_rng(0).integers(1, 61, 60).tolist()
    order = [*jumps, *range(1, 61), *range(60, 0, -1)]
    assert [number_in(video.read(frame)) for frame in order] == order


def test_frames_that_an_edit_list_cuts_off_do_not_count(tmp_path):
    video = open_video(write_video(tmp_path / "trimmed.mp4", times=list(range(-7, 53))))
    assert len(video) == 53
    assert [number_in(video.read(frame)) for frame in (53, 1, 20)] == [60, 8, 27]


def test_threads_share_a_video(tmp_path):
    video = open_video(write_video(tmp_path / "clip.mp4"))
    order = np.random.default_rng(0).integers(1, 61, 200).tolist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda frame: number_in(video.read(frame)), order)) == order


def test_a_video_is_not_held_open_between_frames(tmp_path):
    """Windows would refuse the rename. Linux lists the files that a process has open."""
    video = open_video(path := write_video(tmp_path / "clip.mp4"))
    assert number_in(video.read(30)) == 30
    if sys.platform == "linux":
        assert path not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    path.rename(tmp_path / "moved.mp4").rename(path)
    assert number_in(video.read(59)) == 59


def test_a_file_that_is_replaced_is_read_anew(tmp_path):
    assert len(open_video(write_video(tmp_path / "clip.mp4", 10))) == 10
    assert len(open_video(write_video(tmp_path / "clip.mp4", 12))) == 12


@pytest.mark.parametrize("damage", ["cut", "hole"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "mjpeg.avi"])
def test_damage_gives_the_right_frame_or_says_so(tmp_path, suffix, damage):
    muxer = {"movflags": "faststart"} if suffix == "mp4" else {}
    path = write_video(
        tmp_path / f"clip.{suffix}", 120, "mjpeg" if "mjpeg" in suffix else "libx264", muxer=muxer
    )
    data = path.read_bytes()
    start, end = len(data) // 2 + 1, len(data) * 6 // 10
    path.write_bytes(data[:start] + (bytes(end - start) + data[end:]) * (damage == "hole"))
    video, right, errors = open_video(path), 0, []
    for frame in range(1, len(video) + 1):
        try:
            assert number_in(video.read(frame)) == frame
            right += 1
        except InputError as error:
            errors.append(error)
    assert 20 <= right < 120
    assert {said.code for said in errors + video.notices} == {"damaged_video"}


@pytest.mark.parametrize("content", [b"", b"text", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_what_is_no_video_is_refused_by_name(tmp_path, content, capfd):
    write_video(tmp_path / "real.mp4", 3)
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"clip\.mp4: not a video"):
        nv.load(None, images=tmp_path / "clip.mp4")
    assert av.logging.get_level() is None
    assert capfd.readouterr().err == ""


def test_without_pyav_it_says_what_to_install(tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.mp4", 3)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip .*install av"):
        nv.load(None, images=path)


def save_candidates(folder, stem, frames):
    folder.mkdir()
    for n in frames:
        np.savez(folder / stem.format(n), boxes=[[n, 0, n + 30, 40]], scores=[0.9], labels=[0])
    return folder


def shown_with_boxes(dataset):
    """Each box's left edge is the number of the frame that it was made for."""
    images = (dataset.image(k) for k in range(len(dataset)))
    return [
        (number_in(read_image(image.images[0])), int(image.candidates.boxes[0, 0]))
        for image in images
        if len(image.candidates)
    ]


@pytest.mark.parametrize("stem", ["{}", "{:06}", "{:04}", "frame{}", "clip-2_{}"])
def test_numbered_files_pair_with_frames(tmp_path, stem):
    folder = save_candidates(tmp_path / "boxes", stem, (2, 10, 31))
    dataset = nv.load(folder, images=write_video(tmp_path / "clip.mp4"))
    assert shown_with_boxes(dataset) == [(2, 2), (10, 10), (31, 31)]


def test_files_with_a_frame_zero_count_from_zero(tmp_path):
    folder = save_candidates(tmp_path / "boxes", "{}", range(5))
    dataset = nv.load(folder, images=write_video(tmp_path / "clip.mp4", 5))
    assert shown_with_boxes(dataset) == [(n + 1, n) for n in range(5)]
    assert any("counted from 0" in notice.heading for notice in dataset.notices)


def test_coco_ids_reach_frames_through_their_file_names(tmp_path):
    frames, box = {1: 11, 2: 21, 3: 31}, {"category_id": 1, "score": 0.9}
    truth = {
        "images": [{"id": id, "file_name": f"{n:06}.jpg"} for id, n in frames.items()],
        "annotations": [],
        "categories": [{"id": 1, "name": "person"}],
    }
    results = [{"image_id": id, "bbox": [n, 0, 30, 40], **box} for id, n in frames.items()]
    (tmp_path / "gt.json").write_text(json.dumps(truth))
    (tmp_path / "det.json").write_text(json.dumps(results))
    video = write_video(tmp_path / "clip.mp4")
    dataset = nv.load(tmp_path / "det.json", tmp_path / "gt.json", video)
    assert shown_with_boxes(dataset) == [(11, 11), (21, 21), (31, 31)]


def test_a_video_is_found_among_files_and_in_a_folder(tmp_path):
    video, boxes = write_video(tmp_path / "clip.mp4", 5), tmp_path / "det.txt"
    boxes.write_text("".join(f"{n},-1,{n},0,30,40,0.9,-1,-1,-1\n" for n in (2, 4)))
    assert discover([video]).images == video
    for paths in ([tmp_path], [boxes, video]):
        source = discover(paths)
        assert shown_with_boxes(nv.load(source.candidates, images=source.images)) == [
            (2, 2),
            (4, 4),
        ]
    write_video(tmp_path / "other.mp4", 5)
    with pytest.raises(AmbiguousInput):
        discover([tmp_path])
    assert discover([tmp_path, video]).images == video
