"""What datasets and clips look like."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import reelfeed as rf
from tests.support.checks import one_engine
from tests.support.lerobot import write_v3
from tests.support.media import moving

pytestmark = one_engine
TOP, WRIST = moving(16, 20, 70), moving(16, 24, 30, 1)
CAPTION, PLOT = 18, 96
EVIL = "<script>alert('$x$')</script> & \"so\""


def pixels_of(png):
    return np.array(Image.open(io.BytesIO(png)))


@pytest.fixture
def dataset():
    ramps = np.column_stack([np.arange(16.0), np.full(16, np.nan)])
    columns = {"top": TOP, "ramps": ramps, "frame_index": np.arange(16), "wrist": WRIST}
    return rf.from_arrays(columns | {EVIL: ["a"] * 16}, [8, 8], fps=30)


def test_all_cameras_are_drawn_and_the_numbers_plotted(dataset, tmp_path):
    dataset.preview(-1).save(tmp_path / "a.png")
    sheet = pixels_of((tmp_path / "a.png").read_bytes())
    assert sheet.shape == (20 + 24 + PLOT + 3 * CAPTION, 8 * 72 - 2, 3)
    assert np.array_equal(sheet[:20, 72:142], TOP[9])
    assert np.array_equal(sheet[20 + CAPTION :][:24, 64:94], WRIST[10])
    assert sheet[20 : 20 + CAPTION].any()
    ys, xs = np.nonzero(sheet[-PLOT - CAPTION : -CAPTION, :, 2] != 32)
    assert set(xs) == set(range(sheet.shape[1]))
    np.testing.assert_allclose(ys, (PLOT - 1) * (1 - xs / xs.max()), atol=1)
    with pytest.raises(KeyError, match="no images or numbers"):
        dataset.preview(keys=[EVIL])


def test_clips_are_drawn_as_they_are_delivered(dataset):
    clips = rf.mix([dataset.clips(2, transforms={"top": rf.RandomCrop(12)})] * 2)
    frames = next(iter(rf.Loader(clips, 3, seed=5)))["top"].reshape(6, 3, 12, 12)
    sheet = pixels_of(clips.preview(["top"], frames=6, seed=5).png)
    for number, frame in enumerate(frames):
        assert np.array_equal(sheet[:, 14 * number :][:, :12], frame.transpose(1, 2, 0))
    assert len(pixels_of(clips.preview(frames=6).png)) == 12 + 24 + PLOT + 3 * CAPTION
    with pytest.raises(KeyError, match="no key 'tpo'"):
        clips.preview(["tpo"])


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.images = set(), "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(pixels_of(base64.b64decode(dict(attributes)["src"].split(",")[1])))

    def handle_data(self, data):
        self.text += data


def test_text_from_a_dataset_stays_text(dataset):
    assert "2 episodes, 16 rows at 30 fps, 5 columns: 'top', 'ramps'" in repr(dataset)
    clips = dataset.select([1]).clips(2, 3).weighted([1])
    assert "3, weighted, from 3 of 'the arrays', each 2 steps with frameskip 3" in repr(clips)
    for shown in (dataset, clips):
        page = Page(shown._repr_html_())
        assert EVIL in page.text
        assert "script" not in page.tags
        assert len(page.images) == 1
    assert np.array_equal(Page(dataset._repr_html_()).images[0][:20, :70], TOP[0])


def test_a_dataset_whose_files_have_gone_is_still_shown(tmp_path):
    dataset = rf.open(write_v3(tmp_path))
    for path in tmp_path.rglob("*.mp4"):
        path.write_bytes(b"")
    page = Page(dataset._repr_html_())
    assert dataset.tasks[0] in page.text
    assert "It cannot be read" in page.text
