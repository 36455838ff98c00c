"""Each way to install, tried as a user would, away from the checkout: `make test-packages`.

The manual's blocks that build or install are taken from their pages and run here.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.manual import ROOT, code_in

WHEEL = f"*manylinux_2_28_{platform.machine()}.whl"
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


def from_conda(program, *packages):
    command = [ROOT / "scripts/conda-program", "--own", program, *packages]
    return subprocess.check_output(command, text=True).strip()


def block_with(text, page):
    (block,) = [block for block in code_in(page, "sh") if text in block]
    return block


def shell(script, folder, **more):
    """Gives what it prints. The flags and variables of the make that runs the tests stay out."""
    outer = {"MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS", "PYTEST_ARGS", "PYTHONPATH"}
    variables = {name: value for name, value in os.environ.items() if name not in outer} | more
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the tracked files. Its tests share it, so that they share a build."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in shell("git ls-files -z", ROOT).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def new_environment(folder, python=sys.executable):
    """Gives the PATH that uses it."""
    subprocess.run([python, "-m", "venv", folder / "env"], check=True)
    return f"{folder}/env/bin:{os.defpath}"


def install(folder, requirement, python=sys.executable):
    """Gives a way to run commands there."""
    variables = os.environ | {"PATH": new_environment(folder, python), "PYTHONPATH": ""}

    def run(*command, **more):
        options = {"cwd": folder, "env": variables | more, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run(command, check=True, **options).stdout

    run("pip", "install", "--quiet", requirement)
    for arguments in (["a.h5"], ["a.lance"], ["video", "--format=video"]):
        run("reelfeed", "synth", "--episodes=2", *arguments)
    run("python", "-c", JOB)
    return run


def test_the_readme_s_demo_prints_its_table(checkout):
    lines = code_in("README.md", "sh")[0].splitlines()
    (demo,) = [line for line in lines if line.startswith("make demo")]
    table = [line for line in shell(demo, checkout).splitlines() if line.startswith("| ")]
    header, *cells = ([cell.strip() for cell in line.split("|")] for line in table)
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    assert {row["Format"] for row in rows} == {"hdf5", "lance", "lance_video", "video"}
    assert all(float(row["samples/s"]) > 0 for row in rows)


def test_the_manual_s_c_program(checkout):
    (program,) = code_in("docs/c-api.md", "c")
    (checkout / "first.c").write_text(program)
    printed = shell(block_with("make install", "docs/c-api.md"), checkout)
    assert printed.endswith("\n8 clips of 4 frames\n")


def test_a_contributor_s_first_command(checkout):
    assert re.search(r"\d+ passed", shell(block_with("make", "CONTRIBUTING.md"), checkout))


@pytest.mark.parametrize("kind", ["wheel", "checkout"])
def test_the_manual_s_pip_commands(tmp_path, checkout, kind):
    page, path = "docs/install.md", new_environment(tmp_path)
    if kind == "wheel":
        shutil.copy(the_one(WHEEL), tmp_path)
        shell(block_with(".whl", page), tmp_path, PATH=path)
    else:
        shell(block_with("pip install .", page), checkout, PATH=path)
    printed = shell(block_with("reelfeed synth", page), tmp_path, PATH=path)
    assert printed.endswith("\n2 episodes\n")


@pytest.mark.parametrize("kind", ["git", "sdist"])
def test_from_source(tmp_path, kind):
    sources = {"git": f"git+file://{ROOT}", "sdist": the_one("*.tar.gz")}
    assert "0 problems" in install(tmp_path, sources[kind])("reelfeed", "verify", "video")


def test_from_source_on_a_free_threaded_python(tmp_path):
    python = from_conda("python3.14t", "python-freethreading=3.14")
    run = install(tmp_path, the_one("*.tar.gz"), python)
    assert run("python", "-c", "import sys, reelfeed; print(sys._is_gil_enabled())") == "True\n"


def test_the_wheel_s_tag_size_and_licences(tmp_path):
    wheel, run = the_one(WHEEL), install(tmp_path, the_one(WHEEL))
    assert wheel.stat().st_size <= 25e6
    run("pip", "install", "--quiet", "auditwheel")
    shown = " ".join(run("auditwheel", "show", wheel).split())
    assert re.search(r'consistent with the following platform tag: "manylinux_2_2[0-8]_', shown)
    (folder,) = tmp_path.glob("env/lib/*/site-packages/reelfeed-*/licenses/libraries")
    listed = re.findall(r"^(\S+)  +(\d\S+) +(\S+)$", (folder / "README.txt").read_text(), re.M)
    assert {"ffmpeg", "openh264", "hdf5"} < {name for name, _, _ in listed}
    for name, _, licence in listed:
        assert (bool(list((folder / name).iterdir())), licence.startswith("GPL")) == (True, False)
    binaries = [
        *folder.parents[2].glob("reelfeed*/*.so*"),
        folder.parents[2] / "reelfeed/bin/reelfeed",
    ]
    needed = set(
        re.findall(r"Shared library: \[(?:lib)?([a-z+]+)", run("readelf", "-d", *binaries))
    )
    assert needed - {"c", "dl", "ld", "m", "pthread", "rt"} == {
        "avcodec",
        "avformat",
        "avutil",
        "swscale",
    }
    with zipfile.ZipFile(wheel) as files:
        shared = [name for name in files.namelist() if re.fullmatch(r"reelfeed\.libs/.+", name)]
        assert len(shared) == 4
        assert all(b"license: LGPL version 2.1 or later" in files.read(name) for name in shared)


@pytest.mark.parametrize("version", ["3.10", "3.15"])
def test_the_wheel_with_glibc_2_28_and_no_other_library_of_the_system(tmp_path, version):
    python = from_conda(f"python{version}", f"python={version}", "libstdcxx")  # for NumPy
    run = install(tmp_path, the_one(WHEEL), python)
    host = f"{platform.machine()}-conda-linux-gnu"
    cache = Path(python).parents[2]
    glibc = cache / f"{host}-gcc" / host / "sysroot/lib64"
    libraries = f"{glibc}:{Path(python).parents[1]}/lib"
    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", libraries, python]
    code = "import runpy; runpy.run_path(%r); print(open('/proc/self/maps').read())"
    script = str(ROOT / "tests/packages/write_and_load.py")
    (site,) = tmp_path.glob(f"env/lib/python{version}/site-packages")
    (written := tmp_path / "written").mkdir()
    maps = run(*loader, "-c", code % script, written, PYTHONPATH=str(site))
    loaded = set(re.findall(r" (/\S+\.so\S*)$", maps, re.M))
    assert any("reelfeed.libs/libavcodec" in path for path in loaded)
    assert all(path.startswith((str(cache), str(tmp_path))) for path in loaded)


def test_what_the_wheel_cannot_write_is_refused(tmp_path):
    run = install(tmp_path, the_one(WHEEL))
    for flags, reason in [
        (["--codec=hevc"], "under the GPL). As the codec, give one of: h264 av1 vp9"),
        (["--size=33"], "needs even sides of at least 16. As the codec, give one of: av1 vp9"),
    ]:
        command = [tmp_path / "env/bin/reelfeed", "synth", tmp_path / "no", "--format=video"]
        assert reason in subprocess.run([*command, *flags], capture_output=True, text=True).stderr
        assert not (tmp_path / "no").exists()
    run("reelfeed", "synth", "odd", "--format=video", "--size=33", "--codec=av1", "--episodes=1")


def test_the_wheel_beside_other_copies_of_its_libraries(tmp_path):
    run = install(tmp_path, the_one(WHEEL))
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
