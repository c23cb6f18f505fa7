import nmsviewer as nv
from tests.frameworks import framework


def test_torchvisions_nms_passes_as_it_is():
    assert nv.check(framework("torchvision").ops.nms).ok
