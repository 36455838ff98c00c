"""RLDS beside TensorFlow Datasets, on what that writes, on real sets, and on the tests' own."""

import io
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import reelfeed as rf
from tests.support import rlds
from tests.support.checks import assert_same

tfds.core.utils.gcs_utils._is_gcs_disabled = True
F = tfds.features


def flatten(tree, prefix=""):
    flat = {}
    for name, value in tree.items():
        is_nested = isinstance(value, dict | F.FeaturesDict)
        flat |= flatten(value, f"{prefix}{name}/") if is_nested else {prefix + name: value}
    return flat


@tfds.decode.make_decoder()
def exactly(file, feature):
    """TensorFlow's default for JPEG is the fast, inexact kind."""
    return tf.cond(
        tf.io.is_jpeg(file),
        lambda: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"),
        lambda: feature.decode_example(file),
    )


def decoders_of(features):
    decoders = {}
    for name, feature in features.items():
        if isinstance(feature, F.Image) and feature.np_dtype == np.uint8 and feature.shape[-1] == 3:
            decoders[name] = exactly()
        elif isinstance(feature, F.FeaturesDict | F.Dataset):
            decoders[name] = decoders_of(getattr(feature, "feature", feature))
    return {name: decoder for name, decoder in decoders.items() if decoder}


def assert_same_value(got, want, column, is_step=True):
    want = want.numpy()
    if column.kind == "image" and is_step:
        want = want.transpose(2, 0, 1)
    elif column.kind == "string":
        want = np.vectorize(bytes.decode, otypes=[object])(want).tolist()
    assert_same(got, want.ravel() if column.kind == "ragged" else want)


def assert_agrees(root, split):
    builder, ds = tfds.builder_from_directory(root), rf.open(root, split=split)
    config = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    decoders = decoders_of(builder.info.features)
    episodes = list(builder.as_dataset(split=split, read_config=config, decoders=decoders))
    assert (len(episodes), ds.skipped) == (len(ds.lengths), {})
    for e, episode in enumerate(episodes):
        steps, got = list(episode.pop("steps")), ds.episode(e)
        assert len(steps) == ds.lengths[e]
        for t, step in enumerate(steps):
            for name, want in flatten(step).items():
                assert_same_value(got[name][t], want, ds.columns[name])
        for name, want in flatten(episode).items():
            assert_same_value(ds.episode_data(e)[name], want, ds.episode_columns[name], False)


@pytest.mark.parametrize("split", ["train", "val", "train[:90%]", "val[3:-4]"])
def test_real_bridge(public_data, split):
    assert_agrees(public_data / "rlds/octo_bridge_debug/1.0.0", split)


def test_real_mt_opt(public_data, tmp_path):
    for file in (public_data / "rlds/mt_opt_shard").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    splits = [{"name": "train", "shardLengths": ["2"]}]
    info = {"name": "mt_opt_rlds", "version": "1.0.0", "splits": splits}
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    assert_agrees(tmp_path, "train")


@pytest.mark.parametrize("is_old", [False, True])
def test_the_tests_own_fixtures(tmp_path, is_old):
    rlds.write_robot(tmp_path, rlds.STEPS | rlds.OTHER_STEPS, rlds.DATA | rlds.OTHER_DATA, is_old)
    assert_agrees(tmp_path, "train")


def as_tfds(feature):
    if feature.kind == "text":
        return F.Text()
    dtype = np.dtype(feature.dtype).type
    if feature.kind == "image":
        return F.Image(shape=feature.shape, dtype=dtype)
    tensor = F.Tensor(shape=feature.shape, dtype=dtype, encoding=feature.encoding)
    return F.Sequence(tensor) if feature.is_sequence else tensor


def test_every_storage_as_tfds_writes_it(tmp_path):
    steps, data = rlds.STEPS | rlds.OTHER_STEPS, rlds.DATA | rlds.OTHER_DATA
    more_steps = {
        "label": (F.ClassLabel(num_classes=3), 2),
        "scalar": (F.Scalar(np.int16), -7),
        "words": (F.Tensor(shape=(2,), dtype=np.str_), ["a", "bc"]),
        "nested": (F.Sequence({"x": np.int32}), [{"x": 1}, {"x": -2}]),
    }
    optional = {
        name: F.Tensor(shape=(2,), dtype=np.dtype(name).type, optional=True)
        for name in ("int8", "uint8", "int64", "bool", "float16", "float32", "float64")
    }
    inner = {name: as_tfds(f) for name, f in steps.items()}
    inner |= {name: feature for name, (feature, _) in more_steps.items()}
    outer = {name: as_tfds(feature) for name, feature in data.items()}
    outer["pairs"] = F.Sequence(F.Tensor(shape=(2,), dtype=np.float32), length=3)
    features = F.FeaturesDict(outer | optional | {"steps": F.Dataset(inner)})
    shard = io.BytesIO()
    for seed, length in enumerate([5, 1, 9]):
        episode = rlds.draw_episode(steps, data, length, seed)
        fixed = {name: value for name, (_, value) in more_steps.items()}
        rows = [{name: episode[name][t] for name in steps} | fixed for t in range(length)]
        example = {name: episode[name] for name in data} | {
            "steps": rows,
            "pairs": np.eye(3, 2, dtype="f4"),
        }
        example |= {name: np.ones(2, name) if seed else None for name in optional}
        shard.write(rlds.record(features.serialize_example(example)))
    (tmp_path / "robot-train.tfrecord-00000-of-00001").write_bytes(shard.getvalue())
    tfds.folder_dataset.write_metadata(
        data_dir=tmp_path,
        features=features,
        split_infos=[tfds.core.SplitInfo("train", shard_lengths=[3], num_bytes=0)],
        version="1.0.0",
    )
    assert_agrees(tmp_path, "train")
