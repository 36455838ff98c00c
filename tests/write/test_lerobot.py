"""LeRobot datasets that are written here, as pyarrow and FFmpeg read them."""

import json
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest

import reelfeed as rf
from tests.support.checks import assert_same, noise, one_engine
from tests.support.media import decode_image, moving
from tests.support.writing import (
    LEROBOT_FORMATS,
    SIDE,
    lerobot_frames,
    read_lerobot_lists,
    record,
    snapshot,
)

pytestmark = one_engine
lossy = pytest.mark.filterwarnings("ignore:.*loses detail")
versions = pytest.mark.parametrize("format", LEROBOT_FORMATS)
LENGTHS = [8, 12, 8, 4]
ROWS = sum(LENGTHS)
TASKS = np.repeat(["push", "pull", "lift", "pull"], LENGTHS).tolist()


def packed(path, encoder, *options, gop=4):
    """A dataset whose episodes share one video, which FFmpeg's own command has made."""
    columns = {"pixels": moving(ROWS, *SIDE), "action": noise((ROWS, 2), "f4"), "task": TASKS}
    with pytest.warns(rf.LossWarning):
        rf.convert(rf.from_arrays(columns, LENGTHS, fps=10), path, "lerobot")
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{SIDE[1]}x{SIDE[0]}", "-r", "10"]
    encoding = ["-c:v", encoder, "-pix_fmt", "yuv420p", "-g", str(gop), "-keyint_min", str(gop)]
    video = path / "videos/pixels/chunk-000/file-000.mp4"
    command = ["ffmpeg", "-v", "error", "-y", *source, "-i", "-", *encoding, *options, video]
    subprocess.run(command, input=columns["pixels"].tobytes(), check=True, capture_output=True)
    return path


def frames_of(path):
    info, entries, _ = read_lerobot_lists(path)
    return [lerobot_frames(path, info, entry) for entry in entries]


STEADY = ["-sc_threshold", "0"]
ENCODINGS = {
    "h264": ["libx264", "-bf", "2", "-b_strategy", "0", *STEADY],
    "hevc": ["libx265", "-x265-params", "open-gop=0:scenecut=0:bframes=2:pools=1"],
    "av1": ["libaom-av1", "-cpu-used", "8"],
    "vp9": ["libvpx-vp9", "-colorspace", "bt709", "-color_range", "pc"],
}


@pytest.mark.parametrize("codec", ENCODINGS)
def test_dropping_merging_and_changing_version_copy_the_video(tmp_path, codec):
    source = packed(tmp_path / "source", *ENCODINGS[codec])
    frames, dataset = frames_of(source), rf.open(source)
    rf.convert([dataset.select([3, 1]), dataset], tmp_path / "merged", "lerobot", episodes=range(3))
    rf.convert(tmp_path / "merged", tmp_path / "old", "lerobot-v2")
    rf.convert(tmp_path / "old", tmp_path / "new", "lerobot")
    for name in ("merged", "old", "new"):
        info, _, _ = read_lerobot_lists(tmp_path / name)
        copy = rf.open(tmp_path / name)
        assert info["features"]["pixels"]["info"]["video.codec"] == codec
        assert copy.tasks == ["pull", "push"]
        for e, (own, was) in enumerate(zip(frames_of(tmp_path / name), [3, 1, 0], strict=True)):
            assert_same(own, frames[was])
            assert_same(copy.episode(e, ["pixels"]), dataset.episode(was, ["pixels"]))
    assert len(list(tmp_path.glob("new/videos/*/*/*.mp4"))) == 1


def test_an_episode_that_begins_at_no_key_frame_is_encoded_alone(tmp_path):
    source = packed(tmp_path / "source", "libvpx-vp9", gop=20)
    with pytest.warns(rf.LossWarning, match="encoded as vp9"):
        rf.convert(source, tmp_path / "copy", "lerobot")
    pairs = zip(frames_of(source), frames_of(tmp_path / "copy"), strict=True)
    errors = [np.abs(a.astype(int) - b).mean() for a, b in pairs]
    assert [error == 0 for error in errors] == [True, False, True, False]
    assert max(errors) < 5


@lossy
@versions
def test_statistics_are_numpys(tmp_path, format):
    columns = {"pixels": moving(ROWS, *SIDE), "action": noise((ROWS, 2), "f4") / 7}
    columns["action"][19:28, 1] = np.nan
    source, path = rf.from_arrays(columns, LENGTHS, fps=10), tmp_path / "set"
    rf.convert(source, path, format, episodes=[0])
    rf.convert(source, path, mode="append", episodes=[1, 2, 3])
    stats = json.loads((path / "meta/stats.json").read_text())
    for name, rows in [("action", columns["action"]), ("pixels", columns["pixels"] / 255)]:
        assert stats[name]["count"] == [ROWS]
        for kind in ("min", "max", "mean", "std"):
            want = getattr(np, f"nan{kind}")(rows.reshape(-1, rows.shape[-1]).astype(float), 0)
            np.testing.assert_allclose(np.ravel(stats[name][kind]), want, 1e-9)
    if format == "lerobot":
        entry = read_lerobot_lists(path)[1][1]
        want = np.nanquantile(columns["action"][8:20].astype(float), 0.9, 0)
        np.testing.assert_allclose(entry["stats/action/q90"], want)
        assert np.shape(entry["stats/pixels/q01"]) == (3, 1, 1)


def test_copied_frames_keep_their_statistics_or_get_them_from_a_sample(tmp_path):
    source = packed(tmp_path / "source", *ENCODINGS["h264"])
    entries = read_lerobot_lists(source)[1]
    view = rf.concat([rf.open(source).select([2]), rf.open(source, episodes=[1])])
    rf.convert(view.rename({"pixels": "top"}), tmp_path / "new", "lerobot")
    kept = [entry["stats/top/mean"] for entry in read_lerobot_lists(tmp_path / "new")[1]]
    assert kept == [entries[e]["stats/pixels/mean"] for e in (2, 1)]
    rf.convert(source, tmp_path / "old", "lerobot-v2")
    rf.convert(tmp_path / "old", tmp_path / "again", "lerobot")
    pairs = zip(read_lerobot_lists(tmp_path / "again")[1], frames_of(source), strict=True)
    for entry, frames in pairs:
        np.testing.assert_allclose(
            np.ravel(entry["stats/pixels/mean"]), frames.mean((0, 1, 2)) / 255
        )


@versions
def test_images_stay_images(tmp_path, format):
    frames = noise((ROWS, 300, 400, 3))  # enough for their pages to go to a file
    rf.convert(rf.from_arrays({"pixels": frames}, fps=10), tmp_path / "a", format, codec="png")
    rf.convert(tmp_path / "a", tmp_path / "b", "lerobot")
    info, _, rows = read_lerobot_lists(tmp_path / "b")
    assert (info["features"]["pixels"]["dtype"], info["video_path"]) == ("image", None)
    assert_same(np.stack([decode_image(image["bytes"]) for image in rows["pixels"]]), frames)
    assert len(list((tmp_path / "b/data/chunk-000").iterdir())) == 1


def test_what_lerobot_cannot_keep_is_announced(tmp_path):
    columns = {
        "x": np.arange(3),
        "timestamp": np.array([0, 0.3, 0.4]),
        "index": np.array([7, 8, 9]),
    }
    with pytest.warns(rf.LossWarning) as caught:
        rf.convert(rf.from_arrays(columns | {"blob": [b"a"] * 3}), tmp_path / "set", "lerobot")
    assert [str(warning.message)[:28] for warning in caught] == [
        "'blob' is left out: lerobot ",
        "LeRobot needs a rate and the",
        "'timestamp' gets new values,",
        "'index' gets new values, sin",
    ]
    assert read_lerobot_lists(tmp_path / "set")[2]["task"] == [""] * 3


def test_splits_the_info_and_annotations_follow_their_episodes(tmp_path):
    columns = {"x": np.zeros((ROWS, 2), "f4"), "annotation.note": np.full(ROWS, 2), "task": TASKS}
    source = tmp_path / "source"
    rf.convert(rf.from_arrays(columns, LENGTHS, fps=29.97), source, "lerobot-v2")
    info = json.loads((source / "meta/info.json").read_text())
    info["features"]["x"]["names"] = ["left", "right"]
    info |= {"robot_type": "arm", "splits": {"train": "0:2", "val": "2:4"}}
    (source / "meta/info.json").write_text(json.dumps(info))
    (source / "meta/modality.json").write_text("{}")
    rf.convert(source, tmp_path / "a", "lerobot", episodes=[1, 3])
    copy = rf.open(tmp_path / "a")
    assert (copy.fps, copy.splits, copy.info["robot_type"]) == (
        29.97,
        {"train": [0], "val": [1]},
        "arm",
    )
    assert copy.info["features"]["x"]["names"] == ["left", "right"]
    assert copy.tasks[copy.episode(0)["annotation.note"][0]] == "lift"
    assert (tmp_path / "a/meta/modality.json").exists()
    with pytest.warns(rf.LossWarning, match="the split 'train' is left out"):
        rf.convert(source, tmp_path / "b", "lerobot", episodes=[0, 2, 1])


@lossy
def test_other_files_survive_an_append_and_stop_an_overwrite(tmp_path):
    path = record(tmp_path / "set", "lerobot", [0])
    (path / "README.md").write_text("mine")
    record(path, "lerobot", [1], mode="append")
    assert (path / "README.md").read_text() == "mine"
    before = snapshot(path)
    with pytest.raises(rf.ExistsError, match=r"README\.md"):
        record(path, "lerobot", [2], mode="overwrite")
    with pytest.raises(rf.UnsupportedError, match="it is of version 3"):
        record(path, "lerobot-v2", [2], mode="append")
    assert snapshot(path) == before
    assert pq.read_table(path / "meta/episode_data.v1.parquet")["seed"].to_pylist() == [0, 1]


@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
@pytest.mark.parametrize("name", ["droid_v30", "pusht_image_v30"])
def test_other_peoples_datasets_lose_nothing(tmp_path, public_data, name):
    source = rf.open(public_data / "lerobot" / name)
    rf.convert(source, tmp_path / "copy", "lerobot")
    read_lerobot_lists(tmp_path / "copy")
    keys = source.columns.keys() - {"timestamp"}
    got, want = (
        d.clips(offsets={}, keys_to_load=keys) for d in (rf.open(tmp_path / "copy"), source)
    )
    assert len(got) == len(want)
    assert_same(got.read([0, 1, -1]), want.read([0, 1, -1]))


def test_a_task_may_be_given_for_a_whole_episode_of_any_dataset(tmp_path):
    rf.convert(rf.from_arrays({"x": np.arange(2), "task": ["a", "b"]}, fps=5), tmp_path, "lerobot")
    with rf.Writer(tmp_path, mode="append") as writer:
        for task in "cb":
            writer.write_episode({"x": np.arange(1)}, {"task": task})
    assert read_lerobot_lists(tmp_path)[2]["task_index"] == [0, 1, 2, 1]
