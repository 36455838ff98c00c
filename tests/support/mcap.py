"""MCAP files, written with the mcap package from messages that rosbags serializes."""

import base64
import json
from fractions import Fraction

import av
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.support.media import CODECS, encode_image, moving

SECOND = 10**9
EPOCH = 1_700_000_000 * SECOND
VIDEO = "foxglove_msgs/msg/CompressedVideo"
STORES = {"cdr": get_typestore(Stores.ROS2_HUMBLE), "ros1": get_typestore(Stores.ROS1_NOETIC)}
STORES["cdr"].register(
    get_types_from_msg(
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format", VIDEO
    )
)


def build(store, name, fields):
    """A dict stands for a message, and a header or a time that is left out is blank."""
    own = {}
    for field, (_, kind) in store.fielddefs[name][1]:
        value = fields.get(
            field, {"seq": 7, "frame_id": "odd", "sec": 0, "nanosec": 0}.get(field, {})
        )
        if isinstance(value, dict):
            value = build(store, kind, value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            value = [build(store, kind[0][1], item) for item in value]
        own[field] = value
    return store.types[name](**own)


def ros_topic(name, timed, encoding="cdr", is_little_endian=True):
    """From pairs of seconds and fields to what `write_mcap` takes."""
    store, is_cdr = STORES[encoding], encoding == "cdr"
    text = store.generate_msgdef(name, ros_version=2 if is_cdr else 1)[0].encode()

    def serialize(fields):
        if is_cdr:
            return store.serialize_cdr(
                build(store, name, fields), name, little_endian=is_little_endian
            )
        return store.serialize_ros1(build(store, name, fields), name)

    schema = (name, "ros2msg", text) if is_cdr else (name.replace("/msg/", "/"), "ros1msg", text)
    return schema, encoding, [(seconds, bytes(serialize(fields))) for seconds, fields in timed]


def write_mcap(path, topics, compression="ZSTD", is_indexed=True, delay=0, **options):
    """The messages are a little out of order, as a recorder's queues leave them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not is_indexed:
        options |= {
            "index_types": IndexType.NONE,
            "repeat_channels": False,
            "repeat_schemas": False,
        }
    with open(path, "wb") as file:
        writer = Writer(
            file, compression=CompressionType[compression], **{"chunk_size": 3000} | options
        )
        writer.start()
        messages, rng = [], np.random.default_rng(0)
        for name, (schema, encoding, timed) in topics.items():
            channel = writer.register_channel(
                name, encoding, writer.register_schema(*schema) if schema else 0
            )
            messages += [(t + rng.uniform(0, 0.1), t, channel, data) for t, data in timed]
        for _, seconds, channel, data in sorted(messages):
            time = EPOCH + round(seconds * SECOND)
            writer.add_message(channel, time, data, time - round(delay * SECOND) * (channel == 1))
        writer.finish()
    return path


def joints(seconds, names=("pan", "lift", "grip")):
    values = {"pan": seconds, "lift": -2 * seconds, "grip": 100 + seconds}
    position, none = np.array([values[name] for name in names], "f8"), np.zeros(0)
    return {"name": list(names), "position": position, "velocity": none, "effort": none}


def robot_topics(seed=0, start=0.0, frames=12, encoding="cdr"):
    """A camera at 10 Hz, and joints at 33 Hz, which begin later and change their order."""
    pictures = moving(frames, 12, 16, seed)
    camera = [
        (
            start + t / 10,
            {"format": "png", "data": np.frombuffer(encode_image(picture, "PNG"), "u1")},
        )
        for t, picture in enumerate(pictures)
    ]
    orders = [("pan", "lift", "grip"), ("grip", "pan", "lift")]
    times = start + 0.015 + np.arange(frames * 10 // 3) * 0.03
    states = [(t, joints(t, orders[(i + seed) % 2])) for i, t in enumerate(times)]
    topics = {
        "/cam/compressed": ros_topic("sensor_msgs/msg/CompressedImage", camera, encoding),
        "/joint_states": ros_topic("sensor_msgs/msg/JointState", states, encoding),
    }
    return topics, pictures.transpose(0, 3, 1, 2), times


def encode_packets(frames, codec, **options):
    """With a key frame every five, and by default no B-frames."""
    name, defaults = CODECS[codec]
    encoder = av.CodecContext.create(name, "w")
    encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], "yuv420p"
    encoder.time_base, encoder.framerate = Fraction(1, 10), 10
    encoder.options = defaults | {"g": "5", "bf": "0"} | options
    if codec == "hevc":
        encoder.options["x265-params"] = "log-level=none:bframes=0:keyint=5"
    packets = []
    for number, pixels in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p")
        frame.pts = number
        packets += encoder.encode(frame)
    return [bytes(packet) for packet in packets + encoder.encode()]


def video_topic(packets, format):
    fields = [{"format": format, "data": np.frombuffer(packet, "u1")} for packet in packets]
    return ros_topic(VIDEO, [(t / 10, own) for t, own in enumerate(fields)])


def protobuf_topic():
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="a.proto", package="lab.arm", syntax="proto3")
    outer = file.message_type.add(name="State")
    inner = outer.nested_type.add(name="Tool")
    inner.field.add(name="turns", number=9, type=field.TYPE_SINT32)
    inner.field.add(name="is_on", number=2, type=field.TYPE_BOOL)
    outer.field.add(name="tool", number=3, type=field.TYPE_MESSAGE, type_name=".lab.arm.State.Tool")
    outer.field.add(name="angles", number=1, type=field.TYPE_FLOAT, label=field.LABEL_REPEATED)
    outer.field.add(name="step", number=2, type=field.TYPE_INT32)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    state = message_factory.GetMessageClass(pool.FindMessageTypeByName("lab.arm.State"))
    messages = [
        state(angles=[0.5, 0]),
        state(angles=[1, 2], step=-4, tool={"turns": -3, "is_on": True}),
    ]
    schema = (
        "lab.arm.State",
        "protobuf",
        descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString(),
    )
    return (
        schema,
        "protobuf",
        [(t, message.SerializeToString()) for t, message in enumerate(messages)],
    )


IDL = """
================================================================================
IDL: lab/msg/Arm
// generated from a .msg file
#include "lab/msg/Tool.idl"
module lab {
  module msg {
    typedef double double__3[3];
    module Arm_Constants {
      const string NAME = "a; b";
    };
    @verbatim (language="comment", text="struct (odd) \\" {" "\\n")
    struct Arm {
      octet mode;
      string<8> label;
      @default (value=0.5)
      double__3 place;
      sequence<lab::msg::Tool, 4> tools; /* the first is in use */
      unsigned long long ticks;
      sequence<float> loads;
    };
  };
};
================================================================================
IDL: lab/msg/Tool
module lab { module msg { struct Tool { boolean is_on; short turns[2]; int32 count; }; }; };
"""


def idl_topic():
    """rosbags serializes it from the same type as .msg text."""
    store = STORES["cdr"]
    arm = "byte mode\nstring label\nfloat64[3] place\nTool[] tools\nuint64 ticks\nfloat32[] loads"
    store.register(get_types_from_msg("bool is_on\nint16[2] turns\nint32 count", "lab/msg/Tool"))
    store.register(get_types_from_msg(arm, "lab/msg/Arm"))
    tools = [{"is_on": True, "turns": np.array([i, -i], "i2"), "count": -7} for i in (1, 2)]
    fields = {"mode": 3, "label": "left", "place": np.arange(3.0), "tools": tools}
    fields |= {"ticks": 2**63 + 1, "loads": np.array([0.5, 2], "f4")}
    return ("lab/msg/Arm", "ros2idl", IDL.encode()), *ros_topic("lab/msg/Arm", [(0, fields)])[1:]


def json_image_topic(name, data, **fields):
    message = json.dumps(fields | {"data": base64.b64encode(data).decode()}).encode()
    return (f"foxglove.{name}", "jsonschema", b"{}"), "json", [(0, message)]


def raw_topic(pixels, encoding, padding=0, height=None):
    lines = np.pad(pixels.reshape(len(pixels), -1).view("u1"), [(0, 0), (0, padding)])
    fields = {
        "height": height or len(pixels),
        "width": pixels.shape[1],
        "step": lines.shape[1],
        "data": lines.ravel(),
    }
    fields |= {"encoding": encoding, "is_bigendian": int(pixels.dtype.byteorder == ">")}
    return ros_topic("sensor_msgs/msg/Image", [(0, fields)])


def compressed_topic(format, data):
    return ros_topic(
        "sensor_msgs/msg/CompressedImage",
        [(0, {"format": format, "data": np.frombuffer(data, "u1")})],
    )
