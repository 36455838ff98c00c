"""RLDS folders, written with protobuf's and CRC-32C's own libraries. TensorFlow is too large for
these tests, so tests/agreement compares what this writes, and what reelfeed reads, with TFDS."""

import json
import struct
import zlib
from dataclasses import dataclass

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support.media import encode_image, moving

CLASSES = "tensorflow_datasets.core.features"


def example_class():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    messages = {
        "Bytes": [("value", field.TYPE_BYTES, True)],
        "Floats": [("value", field.TYPE_FLOAT, True)],
        "Integers": [("value", field.TYPE_INT64, True)],
        "Feature": [(name.lower(), name, False) for name in ("Bytes", "Floats", "Integers")],
        "Entry": [("key", field.TYPE_STRING, False), ("value", "Feature", False)],
        "Features": [("feature", "Entry", True)],
        "Example": [("features", "Features", False)],
    }
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (own, kind, is_repeated) in enumerate(fields, 1):
            typed = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
            label = field.LABEL_REPEATED if is_repeated else field.LABEL_OPTIONAL
            message.field.add(name=own, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


Example = example_class()


def checksum(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record(payload):
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def read_lists(shard):
    """Each record, as its lists by key."""
    data = shard.read_bytes()
    while data:
        end = 12 + struct.unpack_from("<Q", data)[0]
        entries = Example.FromString(data[12:end]).features.feature
        yield {e.key: list(e.value.ListFields()[0][1].value) for e in entries}
        data = data[end + 4 :]


def serialize(lists, seed=0):
    """With the keys in an order of its own, as TensorFlow has them."""
    example = Example()
    for key in np.random.default_rng(seed).permutation(list(lists)):
        feature, values = example.features.feature.add(key=key).value, lists[key]
        if isinstance(values, list):
            feature.bytes.value.extend(values)
        elif values.dtype.kind == "f":
            feature.floats.value.extend(values.ravel().tolist())
        else:
            feature.integers.value.extend(values.ravel().astype("i8").tolist())
    return example.SerializeToString()


@dataclass
class Feature:
    kind: str
    shape: tuple = ()
    dtype: str = "string"
    encoding: str = "none"
    is_sequence: bool = False
    is_optional: bool = False

    def node(self, is_old):
        body = {} if self.kind == "text" else {"dtype": self.dtype}
        if self.kind != "text":
            axes = [str(axis or -1) for axis in self.shape]
            body["shape"] = list(self.shape) if is_old else {"dimensions": axes}
        if self.kind == "image" and is_old:
            body |= {"encoding_format": "png"}
        if self.kind == "tensor":
            body |= {"encoding": self.encoding} | ({"optional": True} if self.is_optional else {})
        node = spell(f"{self.kind}_feature.{self.kind.title()}", self.kind, body, is_old)
        return sequence("sequence_feature.Sequence", node, is_old) if self.is_sequence else node

    def encode(self, row):
        if self.kind == "text":
            return row.encode()
        if self.kind == "tensor":
            return zlib.compress(row.tobytes()) if self.encoding == "zlib" else row.tobytes()
        pixels = np.ascontiguousarray(row).view("u1") if self.dtype == "float32" else row
        return encode_image(pixels[..., 0] if pixels.shape[-1] == 1 else pixels, "PNG")

    def lists(self, key, rows):
        if self.is_sequence:
            lengths = np.array([len(row) for row in rows])
            flat = np.concatenate(rows)
            return {f"{key}/ragged_flat_values": flat, f"{key}/ragged_row_lengths_0": lengths}
        if self.kind == "tensor" and self.encoding == "none":
            return {key: np.asarray(rows)}
        values = [self.encode(row) for row in rows]
        if self.kind == "tensor" and self.shape.count(None) > 1:
            return {f"{key}/value": values, f"{key}/shape": np.array([row.shape for row in rows])}
        return {key: values}


def spell(name, field, body, is_old):
    name = f"{CLASSES}.{name}"
    return {"type": name, "content": body} if is_old else {"pythonClassName": name, field: body}


def sequence(name, feature, is_old):
    return spell(name, "sequence", {"feature": feature, "length": None if is_old else "-1"}, is_old)


def dictionary(nodes, is_old):
    body = nodes if is_old else {"features": nodes}
    return spell("features_dict.FeaturesDict", "featuresDict", body, is_old)


def tree(features, is_old):
    """The first slash of a name nests it, and any other is a part of the name."""
    nodes, groups = {}, {}
    for name, feature in features.items():
        group, _, inner = name.partition("/")
        (groups.setdefault(group, {}) if inner else nodes)[inner or name] = feature.node(is_old)
    return nodes | {name: dictionary(inner, is_old) for name, inner in groups.items()}


def write_rlds(root, steps, data, splits, is_old=False):
    """`splits` has lists of shards, which are lists of episodes: dicts of rows, and of data."""
    root.mkdir(parents=True, exist_ok=True)
    inner = sequence("dataset_feature.Dataset", dictionary(tree(steps, is_old), is_old), is_old)
    features = dictionary(tree(data, is_old) | {"steps": inner}, is_old)
    (root / "features.json").write_text(json.dumps(features))
    listed = []
    for split, shards in splits.items():
        listed.append({"name": split, "shardLengths": [str(len(shard)) for shard in shards]})
        for number, shard in enumerate(shards):
            with open(root / f"robot-{split}.tfrecord-{number:05}-of-{len(shards):05}", "wb") as f:
                for seed, episode in enumerate(shard):
                    lists = {}
                    for name, values in episode.items():
                        is_step = name in steps
                        key, rows = (f"steps/{name}", values) if is_step else (name, [values])
                        lists |= (steps | data)[name].lists(key, rows)
                    f.write(record(serialize(lists, seed)))
    info = {"name": "robot", "version": "1.0.0", "fileFormat": "tfrecord", "splits": listed}
    (root / "dataset_info.json").write_text(json.dumps(info))
    return root


STEPS = {
    "is_first": Feature("tensor", (), "bool"),
    "action": Feature("tensor", (3,), "float32"),
    "language_instruction": Feature("text"),
    "observation/image": Feature("image", (12, 16, 3), "uint8"),
}
DATA = {"episode_metadata/file_path": Feature("text")}
OTHER_STEPS = {
    "observation/depth": Feature("image", (12, 16, 1), "uint16"),
    "observation/metres": Feature("image", (12, 16, 1), "float32"),
    "observation/mask": Feature("image", (12, 16, 1), "uint8"),
    "observation/arm/joints": Feature("tensor", (2, 3), "float64"),
    "half": Feature("tensor", (2,), "float16"),
    "counts": Feature("tensor", (333,), "int32"),
    "levels": Feature("tensor", (70,), "uint8"),
    "wide": Feature("tensor", (), "uint64"),
    "raw": Feature("tensor", (4,), "float64", "bytes"),
    "packed": Feature("tensor", (5, 2), "int16", "zlib"),
    "cloud": Feature("tensor", (None, 3), "float32", "zlib"),
    "grid": Feature("tensor", (None, None), "int64", "bytes"),
    "boxes": Feature("tensor", (2,), "int64", is_sequence=True),
}
OTHER_DATA = {
    "episode_metadata/goal": Feature("image", (12, 16, 3), "uint8"),
    "episode_metadata/visits": Feature("tensor", (None,), "int64"),
    "success": Feature("tensor", (), "bool"),
}


def draw(feature, rng):
    if feature.kind == "text":
        return "pick é" * rng.integers(3)
    shape = [axis or rng.integers(1, 5) for axis in feature.shape]
    shape = [rng.integers(3)] * feature.is_sequence + shape
    if feature.dtype.startswith("float"):
        return rng.normal(size=shape).astype("f4").astype(feature.dtype)
    numbers = rng.integers(-(2**63), 2**63, shape) >> rng.integers(64, size=shape)
    return np.asarray(numbers % 2 if feature.dtype == "bool" else numbers).astype(feature.dtype)


def draw_episode(steps, data, length, seed):
    rng = np.random.default_rng(seed)
    episode = {name: [draw(f, rng) for _ in range(length)] for name, f in steps.items()}
    episode["observation/image"] = list(moving(length, 12, 16, seed))
    return episode | {name: draw(feature, rng) for name, feature in data.items()}


def write_robot(root, steps=STEPS, data=DATA, is_old=False):
    """Gives its episodes: five in the three shards of "train", and two in the one of "val"."""
    lengths = [9, 1, 12, 7, 8, 10, 6]
    e = [draw_episode(steps, data, length, seed) for seed, length in enumerate(lengths)]
    write_rlds(root, steps, data, {"train": [e[:2], e[2:3], e[3:5]], "val": [e[5:]]}, is_old)
    return e
