"""reelfeed's transforms, and the tests' statements of them, against torchvision v2."""

import numpy as np
import pytest
import torch
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

import reelfeed as rf
from tests.support.transforms import ADJUSTMENTS, apply, assert_near, picture, planar

both_types = pytest.mark.parametrize("dtype", ["uint8", "float32"])


def theirs(transform, image, *arguments, **options):
    return transform(torch.from_numpy(image).permute(2, 0, 1), *arguments, **options).numpy()


def noise(height, width, dtype):
    levels = np.random.default_rng(0).integers(0, 256, (height, width, 3))
    return (levels if dtype == "uint8" else levels / 255).astype(dtype)


@both_types
@pytest.mark.parametrize("old", [(480, 640), (96, 96), (1080, 1920), (333, 77)])
@pytest.mark.parametrize("size", [224, (224, 224), (7, 500), 31])
def test_resize_and_crop(old, size, dtype):
    image = noise(*old, dtype)
    assert_near(
        apply(rf.Resize(size), image), theirs(v2.Resize(size), image), 1 + 2 * (dtype != "uint8")
    )
    for name in ("nearest", "nearest_exact"):
        want = theirs(v2.Resize(size, InterpolationMode[name.upper()]), image)
        assert np.array_equal(apply(rf.Resize(size, name), image), want)
    assert np.array_equal(apply(rf.CenterCrop(size), image), theirs(v2.CenterCrop(size), image))


@both_types
@pytest.mark.parametrize(("transform", "statement", "amounts"), ADJUSTMENTS)
def test_adjustments(transform, statement, amounts, dtype):
    image = noise(60, 70, dtype)
    for amount in amounts:
        want = theirs(getattr(functional, f"adjust_{statement.__name__}"), image, amount)
        assert_near(apply(transform((amount, amount)), image), want)
        assert_near(statement(planar(image), amount), want)


@pytest.mark.parametrize("name", ["nearest", "bilinear"])
@pytest.mark.parametrize(("angle", "scale", "shear"), [(5, 1, 0), (-70, 1.3, 0), (20, 0.8, 15)])
def test_affine(name, angle, scale, shear):
    image = picture(120, 160)
    ours = rf.RandomAffine((angle, angle), None, (scale, scale), (shear, shear), name)
    want = theirs(
        functional.affine, image, angle, [0, 0], scale, [shear, 0], InterpolationMode(name)
    )
    differences = abs(apply(ours, image).astype(int) - want)
    assert differences.max() <= 1 if name == "bilinear" else (differences > 0).mean() < 1e-3


def test_normalize_and_types():
    image, mean, std = noise(60, 70, "uint8"), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    want = theirs(v2.Compose([v2.ToDtype(torch.float32, True), v2.Normalize(mean, std)]), image)
    got = apply(rf.Normalize(mean, std), image)
    np.testing.assert_allclose(got, want, atol=1e-6)
    for dtype in (torch.float16, torch.bfloat16):
        narrow = torch.from_numpy(apply([rf.Normalize(mean, std), rf.Cast(dtype)], image))
        assert torch.equal(narrow.view(dtype), torch.from_numpy(got).to(dtype))
