import dataclasses
import functools
import io
import itertools
import json
import operator
import pickle
import re
import struct

import numpy as np
import pytest
from mcap.reader import NonSeekingReader
from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import reelfeed as rf
from tests.support.checks import assert_same, flip_byte, one_engine
from tests.support.command import run, run_json
from tests.support.lerobot import write_v3
from tests.support.mcap import (
    compressed_topic,
    encode_packets,
    idl_topic,
    joints,
    json_image_topic,
    protobuf_topic,
    raw_topic,
    robot_topics,
    ros_topic,
    video_topic,
    write_mcap,
)
from tests.support.media import decode_video, encode_image, moving
from tests.support.rlds import write_robot
from tests.support.servers import faulty, files_in

CAMERA, STATE = "/cam/compressed", "/joint_states.position"
JOINT_STATE = "sensor_msgs/msg/JointState"


def latest(times, rows):
    return np.searchsorted(np.round(times, 6), np.round(rows, 6), "right") - 1


def assert_aligned(episode, rows, pictures, times, start=0, names=(CAMERA, STATE)):
    assert_same(episode[names[0]], pictures[latest(start + np.arange(len(pictures)) / 10, rows)])
    assert_same(
        episode[names[1]], np.stack([joints(t)["position"] for t in times[latest(times, rows)]])
    )
    np.testing.assert_allclose(episode["timestamp"], rows - rows[0], atol=1e-8)


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        ("cdr", {"compression": "ZSTD"}),
        ("ros1", {"compression": "LZ4", "is_indexed": False}),
        ("cdr", {"compression": "NONE", "enable_crcs": False}),
        ("cdr", {"use_chunking": False}),
    ],
)
def test_topics_are_aligned_to_the_camera_or_a_rate(tmp_path, encoding, options, make_loader):
    topics, pictures, times = robot_topics(encoding=encoding)
    path = write_mcap(tmp_path / "run.mcap", topics, **options)
    ds = rf.open(path)
    assert (ds.format, list(ds.columns)) == ("mcap", [CAMERA, STATE, "timestamp", "is_fresh"])
    assert ds.info["joints"] == {STATE: ["pan", "lift", "grip"]}
    assert_aligned(ds.episode(0), np.arange(1, 12) / 10, pictures, times)
    assert_aligned(
        rf.open(path, layout={"align": "/joint_states"}).episode(0), times, pictures, times
    )

    ds = rf.open(path, layout={"fps": 25, "columns": {"top": CAMERA, "state": STATE}})
    whole = ds.episode(0)
    assert (ds.fps, whole["is_fresh"].all()) == (25, True)
    assert_aligned(
        whole, np.arange(0.015, times[-1], 0.04), pictures, times, names=("top", "state")
    )
    with make_loader(ds.clips(3, 2), 4, with_ids=True) as loader:
        for batch in loader:
            for name in ("top", "state"):
                assert_same(batch[name], whole[name][batch["clip_id"][:, None] + [0, 2, 4]])


@one_engine
def test_stale_rows_are_masked_and_the_clock_can_be_chosen(tmp_path):
    topics, _, times = robot_topics(frames=30)
    schema, encoding, states = topics["/joint_states"]
    topics["/joint_states"] = schema, encoding, [own for own in states if not 0.5 < own[0] < 2]
    topics["/once"] = ros_topic("std_msgs/msg/Int16", [(0, {"data": -3})])
    topics["/late"] = ros_topic("std_msgs/msg/Bool", [(2.5, {"data": True})])
    path, rows = write_mcap(tmp_path / "a.mcap", topics, delay=0.1), np.arange(1, 30) / 10
    kept = times[(times <= 0.5) | (times >= 2)]
    ages = rows - kept[latest(kept, rows)]
    with pytest.warns(rf.DatasetWarning, match="/late.data"):
        ds = rf.open(path)
    assert_same(ds.episode(0)["is_fresh"], ages <= 1)
    assert_same(ds.episode(0)["/once.data"], np.full(29, -3, "i2"))
    strict = rf.open(path, layout={"max_age": 0.2, "columns": [CAMERA, STATE]})
    assert len(strict.clips(1, where="is_fresh")) == (ages <= 0.2).sum()
    assert list(rf.open(path, layout={"columns": [CAMERA, "/late.data"]}).lengths) == [5]
    published = rf.open(path, layout={"clock": "publish", "columns": [CAMERA, STATE]})
    assert_same(published.episode(0)[CAMERA], ds.episode(0)[CAMERA][1:])
    topic = run_json("inspect", path)["topics"]["/joint_states"]
    assert (topic["messages"], topic["longest_gap"]) == (
        len(kept),
        pytest.approx(np.diff(kept).max()),
    )
    assert re.search(r"CompressedImage +\| +30 \| +10.0 \| +0.100 s", run("inspect", path).stdout)


def write_bag(folder, seeds, has_metadata=True):
    parts = [robot_topics(seed, start=1.2 * i) for i, seed in enumerate(seeds)]
    for i, (topics, _, _) in enumerate(parts):
        reordered = dict(reversed(topics.items())) if i % 2 else topics  # so that the ids differ
        write_mcap(folder / f"{folder.name}_{i}.mcap", reordered)
    names = "".join(f"\n    - {folder.name}_{i}.mcap" for i in range(len(parts)))
    if has_metadata:
        text = f"rosbag2_bagfile_information:\n  version: 9\n  relative_file_paths:{names}"
        (folder / "metadata.yaml").write_text(text)
    return [np.concatenate([part[i] for part in parts]) for i in (1, 2)]


@one_engine
def test_a_file_or_a_bag_is_an_episode(tmp_path, serve):
    root = tmp_path / "set"
    episodes = [write_bag(root / "a", [0, 1]), write_bag(root / "b", [3, 4, 5], has_metadata=False)]
    for seed in (7, 10):
        topics, *episode = robot_topics(seed)
        write_mcap(root / f"c/episode_{seed}.mcap", topics)
        episodes.append(episode)
    for path in (root, root / "**/*.mcap", f"{serve(faulty(files_in(tmp_path))).url}/set"):
        with pytest.warns(rf.DatasetWarning, match="read as one bag"):
            ds = rf.open(path)
        assert ds.episode_values("path") == ["a", "b", "c/episode_7.mcap", "c/episode_10.mcap"]
        for e, (pictures, times) in enumerate(episodes):
            assert_aligned(ds.episode(e), np.arange(1, len(pictures)) / 10, pictures, times)
    assert_same(rf.open(root / "a").episode(0), ds.episode(0))
    with pytest.warns(rf.DatasetWarning):
        assert_same(rf.open(root, episodes=[2]).episode(0), ds.episode(2))
    apart = [rf.open(root / "a"), rf.open(root / "c/episode_7.mcap")]
    with pytest.raises(rf.ArgumentError, match="same joints come in different orders"):
        rf.concat(apart)
    with pytest.raises(rf.ArgumentError, match="same joints come in different orders"):
        rf.mix([own.select([0]).clips(2) for own in apart])
    other = {"/joint_states": ros_topic(JOINT_STATE, [(0, joints(1) | {"name": list("xyz")})])}
    other = write_mcap(tmp_path / "other.mcap", robot_topics()[0] | other)
    with pytest.raises(rf.ArgumentError, match="same joints come in different orders"):
        rf.concat([rf.open(other), *apart])
    assert_same(rf.open(root / "a/*_0.mcap").episode(0), rf.open(root / "a/a_0.mcap").episode(0))
    (root / "a/a_1.mcap").unlink()
    for path in (root / "a", root / "a/*.mcap"):
        with pytest.raises(FileNotFoundError, match=r"a_1\.mcap"):
            rf.open(path)
    with pytest.warns(rf.DatasetWarning):
        subset = rf.open(root, episodes=[2], layout={"joints": ["pan", "lift", "grip"]})
    assert_same(subset.episode(0), ds.episode(2))


@one_engine
def test_commands_line_up_with_states_and_a_missing_joint_is_an_error(tmp_path):
    topics = {
        "/a": ros_topic(
            JOINT_STATE, [(0, joints(1)), (1, joints(2) | {"name": []}), (2, joints(3, ["pan"]))]
        ),
        "/b": ros_topic(JOINT_STATE, [(0, joints(1, ["grip", "lift", "pan"]))]),
    }
    ds = rf.open(write_mcap(tmp_path / "a.mcap", topics))
    assert_same(ds.clips(2)[0]["/a.position"], np.stack([joints(t)["position"] for t in (1, 2)]))
    assert_same(ds.clips(1)[0]["/b.position"], ds.clips(1)[0]["/a.position"])
    with pytest.raises(rf.CorruptError, match=r"row 2.*lacks the joint 'lift'"):
        ds.episode(0)


@one_engine
def test_cut_off_and_damaged_files(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", robot_topics(frames=40)[0], "NONE")
    whole, data = rf.open(path).episode(0), path.read_bytes()
    for number, tail in enumerate([b"", bytes(5000)]):
        cut = (
            data.index(b"\x06", len(data) // 2)
            if not tail
            else data.rindex(b"\x0f\x04\0\0\0\0\0\0\0")
        )
        (own := tmp_path / f"cut{number}.mcap").write_bytes(data[:cut] + tail)
        with pytest.warns(rf.DatasetWarning, match="is cut off"):
            got = rf.open(own).episode(0)[CAMERA]
        assert len(got) > 8
        assert_same(got[:-2], whole[CAMERA][: len(got) - 2])
    flip_byte(path, data.index(b"IDAT"))
    with pytest.raises(rf.CorruptError, match="does not match its checksum"):
        rf.open(path)
    start = 17 + struct.unpack_from("<Q", data, 9)[0]
    path.write_bytes(data[: start + 5] + b"\x7f" + data[start + 6 :])
    with pytest.raises(rf.CorruptError, match=f"record at byte {start} is damaged"):
        rf.open(path)


@one_engine
@pytest.mark.parametrize(("encoding", "is_little"), [("cdr", True), ("cdr", False), ("ros1", True)])
def test_any_numeric_field_by_its_path(tmp_path, encoding, is_little):
    poses = [
        {
            "position": dict(zip("xyz", row[:3], strict=True)),
            "orientation": dict(zip("xyzw", row[3:], strict=True)),
        }
        for row in np.arange(14.0).reshape(2, 7)
    ]
    topics = {
        "/poses": ros_topic(
            "geometry_msgs/msg/PoseArray", [(0, {"poses": poses})], encoding, is_little
        ),
        "/big": ros_topic("std_msgs/msg/Int64", [(0, {"data": -(2**62) - 1})], encoding, is_little),
        "/task": ros_topic("std_msgs/msg/String", [(0, {"data": "pick é"})], encoding, is_little),
    }
    want = {
        "/poses.poses[1].orientation.w": np.float64(13),
        "/poses.poses.position": np.array([0.0, 1, 2, 7, 8, 9]),
        "/poses.poses[1]": np.arange(7.0, 14),
        "/big.data": np.int64(-(2**62) - 1),
        "/task.data": "pick é",
    }
    path = write_mcap(tmp_path / "a.mcap", topics)
    got = rf.open(path, layout={"columns": list(want)}).episode(0)
    assert_same({name: got[name][0] for name in want}, want)
    with pytest.raises(KeyError, match="did you mean 'data'"):
        rf.open(path, layout={"columns": ["/big.dat"]})
    with pytest.raises(KeyError, match="did you mean '/poses'"):
        rf.open(path, layout={"columns": ["/pose.x"]})


@one_engine
def test_protobuf_and_json(tmp_path):
    lines = [{"a": {"b": [1, 2]}, "ok": True, "text": "x"}, {"ok": False, "a": {"b": [0.5, None]}}]
    topics = {
        "/p": protobuf_topic(),
        "j": (None, "json", [(t, json.dumps(own).encode()) for t, own in enumerate(lines)]),
    }
    got = rf.open(write_mcap(tmp_path / "a.mcap", topics)).episode(0)
    want = {
        "/p.tool.turns": np.array([0, -3], "i4"),
        "/p.tool.is_on": np.array([False, True]),
        "/p.angles": np.array([[0.5, 0], [1, 2]], "f4"),
        "/p.step": np.array([0, -4], "i4"),
        "j.a.b": np.array([[1, 2], [0.5, np.nan]]),
        "j.ok": np.array([True, False]),
    }
    assert_same(got, want | {"timestamp": np.arange(2.0), "is_fresh": np.ones(2, bool)})


def test_raw_compressed_and_depth_images(tmp_path):
    rgb, depth = moving(1, 10, 13)[0], np.arange(130, dtype="u2").reshape(10, 13, 1) * 300
    header, png = struct.pack("<iff", 0, 1000, -5), encode_image(depth[..., 0], "PNG")
    metres = np.where(depth, np.float32(1000) / (depth.astype("f4") + 5), np.nan).astype("f4")
    cases = {
        "rgb8": (raw_topic(rgb, "rgb8"), rgb),
        "bgr8": (raw_topic(rgb[..., ::-1].copy(), "bgr8", 13), rgb),
        "rgba8": (raw_topic(np.dstack([rgb, rgb[..., 0]]), "rgba8"), rgb),
        "mono8": (raw_topic(rgb[..., :1].copy(), "mono8", 3), rgb[..., :1]),
        "big": (raw_topic(depth.astype(">u2"), "16UC1"), depth),
        "float": (raw_topic(metres, "32FC1"), metres),
        "jpeg": (
            compressed_topic("bgr8; jpeg compressed bgr8", jpeg := encode_image(rgb)),
            np.array(Image.open(io.BytesIO(jpeg))),
        ),
        "depth": (compressed_topic("16UC1; compressedDepth png", header + png), depth),
        "inverse": (compressed_topic("32FC1; compressedDepth png", header + png), metres),
        "json": (json_image_topic("CompressedImage", png, format="png"), depth),
        "raw json": (
            json_image_topic(
                "RawImage", rgb.tobytes(), encoding="rgb8", height=10, width=13, step=39
            ),
            rgb,
        ),
    }
    topics = {name: topic for name, (topic, _) in cases.items()}
    with pytest.warns(rf.DatasetWarning, match="bayer"):
        ds = rf.open(
            write_mcap(tmp_path / "a.mcap", topics | {"bayer": raw_topic(rgb, "bayer_rggb16")})
        )
    for name, (_, want) in cases.items():
        assert_same(ds.episode(0)[name], want.transpose(2, 0, 1)[None])


@one_engine
def test_yuv_and_bayer_images_become_rgb(tmp_path):
    y, x = np.mgrid[:12, :18]
    rgb = np.dstack([60 + 2 * x, 150 - 2 * y, 200 - x - y]).astype("u1")
    bt601 = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    luma, u, v = (
        (rgb / 255 @ np.transpose(bt601) + [16.5, 128.5, 128.5]).astype("u1").transpose(2, 0, 1)
    )
    chroma = np.where(x % 2, v, u)
    stored = {"yuv422": np.dstack([chroma, luma]), "yuv422_yuy2": np.dstack([luma, chroma])}
    stored |= {
        "nv12": np.vstack([luma, chroma[::2]]),
        "nv21": np.vstack([luma, np.where(x % 2, u, v)[::2]]),
    }
    for pattern in ("rggb", "bggr", "gbrg", "grbg"):
        channels = np.array(["rgb".index(letter) for letter in pattern])
        stored[f"bayer_{pattern}8"] = rgb[y, x, channels[y % 2 * 2 + x % 2]]
    topics = {name: raw_topic(pixels, name, 3, height=12) for name, pixels in stored.items()}
    got = rf.open(write_mcap(tmp_path / "a.mcap", topics)).episode(0)
    for name in stored:
        np.testing.assert_allclose(got[name][0].astype(int), rgb.transpose(2, 0, 1), atol=8)


@one_engine
def test_a_schema_in_idl(tmp_path):
    want = {
        "/arm.mode": np.uint8(3),
        "/arm.label": "left",
        "/arm.place": np.arange(3.0),
        "/arm.tools[1].turns": np.array([2, -2], "i2"),
        "/arm.ticks": np.uint64(2**63 + 1),
        "/arm.loads": np.array([0.5, 2], "f4"),
    }
    path = write_mcap(tmp_path / "a.mcap", {"/arm": idl_topic()})
    got = rf.open(path, layout={"columns": list(want)}).episode(0)
    assert_same({name: got[name][0] for name in want}, want)


def as_elementary_stream(packets, codec):
    if codec in ("h264", "hevc"):
        return b"".join(packets)
    tag = b"AV01" if codec == "av1" else b"VP90"
    header = b"DKIF" + struct.pack("<HH4sHHIII4x", 0, 32, tag, 96, 64, 10, 1, len(packets))
    return header + b"".join(struct.pack("<IQ", len(own), t) + own for t, own in enumerate(packets))


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
def test_video_in_messages_is_as_ffmpeg_decodes_it(tmp_path, codec, make_loader):
    packets = encode_packets(moving(22), codec)
    (stream := tmp_path / f"stream.{codec}").write_bytes(as_elementary_stream(packets, codec))
    want = decode_video(stream, (64, 96, 3))[5:]
    topics = {"/video": video_topic(packets[2:], codec)}  # recording began between key frames
    ds = rf.open(write_mcap(tmp_path / "a.mcap", topics, "NONE" if codec == "hevc" else "ZSTD"))
    assert_same(ds.episode(0)["/video"], want)
    with make_loader(ds, 3, with_ids=True) as loader:
        for batch in loader:
            assert_same(batch["/video"], want[batch["row_id"]])


@one_engine
def test_b_frames_are_refused(tmp_path):
    packets = encode_packets(moving(10), "h264", bf="2", b_strategy="0")
    ds = rf.open(write_mcap(tmp_path / "a.mcap", {"/video": video_topic(packets, "h264")}))
    with pytest.raises(rf.UnsupportedError, match="B-frames"):
        ds.episode(0)


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.LossWarning")
def test_it_goes_through_views_pickles_and_convert(tmp_path):
    for seed in range(3):
        write_mcap(tmp_path / f"set/episode_{seed}.mcap", robot_topics(2 * seed)[0])
    ds = rf.open(tmp_path / "set", layout={"fps": 20, "columns": {"top": CAMERA, "state": STATE}})
    view = pickle.loads(pickle.dumps(ds.select([2, 0]).resample(10)))
    rf.convert(view, tmp_path / "copy.h5")
    for own in (view, rf.open(tmp_path / "copy.h5")):
        for name in ("top", "state", "is_fresh"):
            assert_same(own.episode(0)[name], ds.episode(2)[name][::2])


@one_engine
def test_a_mix_with_rlds_and_lerobot_stops_on_two_ranks_and_goes_on_with_three(tmp_path):
    write_robot(tmp_path / "rlds")
    path = write_mcap(tmp_path / "a.mcap", robot_topics()[0])
    sources = [
        rf.open(tmp_path / "rlds", split="train"),
        rf.open(path, layout={"align": "/joint_states", "columns": {"action": STATE}}),
        rf.open(write_v3(tmp_path / "lerobot", [11, 8], {})),
    ]
    sources = [ds.slice("action", 0, 1) for ds in sources]
    mix = rf.mix([ds.clips(1, keys_to_load=["action"]) for ds in sources])
    seen, state = [], None
    for world_size, batches in [(2, 3), (3, None)]:
        saved = state
        for rank in range(world_size):
            with rf.Loader(mix, 2, rank=rank, world_size=world_size) as loader:
                if saved:
                    loader.load_state_dict(saved)
                for batch in itertools.islice(loader, batches):
                    seen += batch["action"].ravel().tolist()
                state = loader.state_dict()
    rows = [ds.episode(e)["action"].ravel() for ds in sources for e in range(len(ds.lengths))]
    assert sorted(seen) == sorted(np.concatenate(rows).tolist())


def read_with_rosbags(path):
    """Each topic's messages, by log time."""
    topics = {}
    with open(path, "rb") as file:
        for schema, channel, message in NonSeekingReader(file).iter_messages():
            store, name = get_typestore(Stores.EMPTY), re.sub("/(msg/)?", "/msg/", schema.name)
            store.register(get_types_from_msg(schema.data.decode(), name))
            decode = store.get_msgdef(name).deserialize_cdr_le  # which allows trailing bytes
            fields = decode(memoryview(message.data)[4:], 0, store.types[name], store)[0]
            topics.setdefault(channel.topic, []).append(dataclasses.asdict(fields))
    return topics


@one_engine
@pytest.mark.filterwarnings("ignore::reelfeed.DatasetWarning")
@pytest.mark.parametrize("number", [1, 6, 11, 13])
def test_real_teleoperation_reads_as_rosbags_reads_it(public_data, number):
    path = public_data / f"mcap/teleop/robocodec_test_{number}.mcap"
    ds, topics = rf.open(path), read_with_rosbags(path)
    episode = ds.episode(0)
    assert {"image", "numeric"} <= {column.kind for column in ds.columns.values()}
    for name in set(ds.columns) - {"timestamp", "is_fresh"}:
        topic, *fields = name.split(".")
        (message,) = topics[topic]
        want = message
        for field in fields:
            want = want[field]
        if not fields:
            want = np.array(Image.open(io.BytesIO(message["data"].tobytes()))).transpose(2, 0, 1)
        elif name in ds.info["joints"]:
            want = want[[message["name"].index(joint) for joint in ds.info["joints"][name]]]
        np.testing.assert_array_equal(episode[name][0], want)


@one_engine
def test_other_real_files(public_data, tmp_path):
    path = public_data / "mcap/video_h264.mcap"
    ((topic, messages),) = read_with_rosbags(path).items()
    (tmp_path / "a.h264").write_bytes(b"".join(message["data"].tobytes() for message in messages))
    ds = rf.open(path)
    want = decode_video(tmp_path / "a.h264", ds.columns[topic].shape)
    assert_same(ds.clips(1)[12][topic][0], want[12])
    assert_same(ds.episode(0)[topic], want)
    own = rf.open(public_data / "mcap/teleop/robocodec_test_3.mcap").columns
    cameras = [
        own[f"/camera/{name}/camid_1"] for name in ("color/compressed/jpg", "depth/compressed/png")
    ]
    assert [(camera.shape, camera.dtype) for camera in cameras] == [
        ((720, 1280, 3), "u1"),
        ((720, 1280, 1), "u2"),
    ]
    topics = rf.open(public_data / "rosbag/ros2_split_mcap").info["topics"]
    assert (len(topics), sum(topic["messages"] for topic in topics.values())) == (8, 6074)
    for name in (
        "ros1/aruco_marker.bag",
        "ros1",
        "ros2_cdr_db3",
        "ros2_cdr_db3/cdr_test_0.db3",
        "ros2_file_zstd",
    ):
        with pytest.raises(rf.UnsupportedError, match="rosbags-convert"):
            rf.open(public_data / "rosbag" / name)


def read_messages(path):
    with open(path, "rb") as file:
        return list(NonSeekingReader(file).iter_messages())


@one_engine
def test_the_conformance_files_give_their_messages_as_bytes(public_data):
    paths = list(public_data.glob("mcap/conformance/*.mcap"))
    assert len(paths) == 12
    for path in paths:
        messages = [message for _, _, message in read_messages(path)]
        got = rf.open(path, raw_columns=["example"]).episode(0)
        assert got["example"] == [message.data for message in messages]
        assert got["timestamp"].tolist() == [message.log_time / 1e9 for message in messages]


@one_engine
def test_real_files_of_every_primitive_type_and_of_json(public_data):
    def fields_of(ds, topic):
        own = [name for name in ds.columns if name.startswith(f"{topic}.")]
        assert len(own) >= 7
        return {name: name.split(".")[1:] for name in own}

    def assert_reads(path, topics):
        for topic, messages in topics.items():
            for name, fields in fields_of(rf.open(path), topic).items():
                want = [functools.reduce(operator.getitem, fields, own) for own in messages]
                got = rf.open(path, layout={"columns": [name]}).episode(0)[name]
                np.testing.assert_array_equal(got, np.array(want).astype(got.dtype))

    path = public_data / "rosbag/ros2_cdr_mcap/cdr_test_0.mcap"
    assert_reads(path, read_with_rosbags(path))
    path, topics = public_data / "mcap/protobuf_png/demo.mcap", {}
    for _, channel, message in read_messages(path):
        if channel.message_encoding == "json":
            topics.setdefault(channel.topic, []).append(json.loads(message.data))
    assert_reads(path, topics)


@one_engine
def test_a_chunk_is_fetched_once_for_all_its_topics(tmp_path, serve):
    noise = np.random.default_rng(0).integers(0, 256, (40, 100, 100, 3), np.uint8)
    topics = robot_topics(frames=40)[0]
    for name in ("/left", "/right"):
        timed = [(t / 10, raw_topic(frame, "rgb8")[2][0][1]) for t, frame in enumerate(noise)]
        topics[name] = *raw_topic(noise[0], "rgb8")[:2], timed
    path = write_mcap(tmp_path / "a.mcap", topics, chunk_size=1 << 19)
    ds = rf.open(f"{serve(files_in(tmp_path)).url}/a.mcap")
    with rf.Loader(ds, 8, threads=1, frame_cache=False) as loader:
        assert sum(len(batch["/left"]) for batch in loader) == 39
        assert loader.stats()["bytes_read"] < 1.5 * path.stat().st_size
