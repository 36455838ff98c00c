"""Each way to install, tried as a user would, away from the checkout: `make test-packages`."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
OTHERS = ["torch", "torchcodec.decoders", "av", "h5py", "cv2"]
JOB = """
import reelfeed as rf
for path in ("a.h5", "a.lance", "video"):
    batch = next(iter(rf.Loader(rf.open(path).clips(4, 5), 8, transforms={"pixels": "light"})))
    assert batch["pixels"].shape == (8, 4, 3, 224, 224) and batch["pixels"].any()
"""
OTHERS_JOB = """
from pathlib import Path
video = "video/pixels/ep_0.mp4"
frame = rf.open(video).episode(0)["pixels"][0].astype(int)
assert abs(torchcodec.decoders.VideoDecoder(video)[0].numpy() - frame).max() < 9
assert next(av.open(video).decode()).height == cv2.VideoCapture(video).read()[1].shape[0] == 224
rf.convert("video", "b.h5", mode="overwrite")
assert (h5py.File("b.h5")["pixels"][0].transpose(2, 0, 1) == frame).all()
"""


def the_one(pattern):
    (path,) = ROOT.glob(f"build/dist/{pattern}")
    return path


def install(folder, requirement):
    """Gives a way to run commands there."""
    variables = os.environ | {"PATH": f"{folder}/env/bin:{os.defpath}", "PYTHONPATH": ""}
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)

    def run(*command, **more):
        options = {"cwd": folder, "env": variables | more, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run(command, check=True, **options).stdout

    run("pip", "install", "--quiet", requirement)
    for arguments in (["a.h5"], ["a.lance"], ["video", "--format=video"]):
        run("reelfeed", "synth", "--episodes=2", *arguments)
    run("python", "-c", JOB)
    return run


@pytest.mark.parametrize("kind", ["folder", "git", "sdist"])
def test_from_source(tmp_path, kind):
    sources = {"folder": ROOT, "git": f"git+file://{ROOT}", "sdist": the_one("*.tar.gz")}
    assert "0 problems" in install(tmp_path, sources[kind])("reelfeed", "verify", "video")


def test_the_wheel_brings_its_libraries_and_keeps_them_to_itself(tmp_path):
    run = install(tmp_path, the_one("*manylinux*.whl"))
    maps = run("python", "-c", "import reelfeed; print(open('/proc/self/maps').read())")
    for library in ("libavcodec", "libhdf5", "libcurl", "libjpeg"):
        assert all("reelfeed.libs" in line for line in maps.splitlines() if library in line)
        assert library in maps
    for others in (OTHERS, OTHERS[::-1]):
        for place in (0, 2, len(others)):
            imports = ", ".join([*others[:place], "reelfeed", *others[place:]])
            code = f"import {imports}\n{JOB}{OTHERS_JOB}"
            run("python", "-c", code, PYTHONPATH=sysconfig.get_path("purelib"))


def test_a_missing_library_names_its_package(tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT]
    variables = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode
    assert "libblosc-dev" in result.stderr
