import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as codec

from oddroad.writers.coco import encode_box_mask


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), *4 * [st.integers(0, 2)])
def test_a_mask_in_its_box_is_coded_as_the_whole_frame_would_be(mask, left, top, right, bottom):
    whole = np.pad(mask, ((top, bottom), (left, right)))
    expected = codec.encode(np.asfortranarray(whole, np.uint8))["counts"].decode()
    assert encode_box_mask(mask, (left, top), whole.shape)["counts"] == expected
