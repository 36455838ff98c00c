"""Images and videos, written and read with Pillow, PyAV and the ffmpeg command."""

import io
import subprocess

import av
import numpy as np
from PIL import Image

import reelfeed as rf

CODECS = {
    "h264": ("libx264", {"preset": "veryfast"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none"}),
    "av1": ("libsvtav1", {"preset": "12"}),
    "vp9": ("libvpx-vp9", {"cpu-used": "8"}),
    "mpeg4": ("mpeg4", {"bf": "2"}),
}


def moving(count, height=64, width=96, seed=0):
    """Frames that are all unlike, yet predict each other well."""
    y, x = np.mgrid[:height, :width]
    frames = np.empty((count, height, width, 3), np.uint8)
    for t, frame in enumerate(frames, start=17 * seed):
        for channel in range(3):
            frame[..., channel] = 128 + 100 * np.sin((x + 2 * t) / (9 + channel) + y / 13)
        frame[8:24, t % (width - 8) :][:, :8] = (250, 20, 40 * seed % 256)
    return frames


def encode_image(pixels, format="JPEG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format, **options)
    return stream.getvalue()


def decode_image(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def write_video(path, frames, codec="h264", pixels="yuv420p", muxer=None, rate=25, **options):
    name, defaults = CODECS[codec]
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(name, rate, options=defaults | options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], pixels
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def decode_video(path, shape):
    """As (T, C, H, W). The command uses the same libswscale as reelfeed, so all bits must match."""
    flags = "bicubic+full_chroma_int" if shape[1] % 2 else "bicubic"
    options = f"-fps_mode passthrough -vf scale=flags={flags} -pix_fmt rgb24 -f rawvideo -"
    pixels = np.frombuffer(ffmpeg("-i", path, *options.split()), np.uint8)
    return pixels.reshape(-1, *shape).transpose(0, 3, 1, 2)


def assert_plays_as_ffmpeg(path, make_loader=rf.Loader, batch_size=5):
    """In order, and then all frames again shuffled."""
    dataset = rf.open(path)
    want = decode_video(path, dataset.columns["pixels"].shape)
    got = dataset.episode(0)["pixels"]
    assert got.shape == want.shape
    assert np.array_equal(got, want)
    seen = 0
    for batch in make_loader(dataset, batch_size, with_ids=True):
        assert np.array_equal(batch["pixels"], want[batch["row_id"]])
        seen += len(batch["row_id"])
    assert seen == len(want)
    return want
