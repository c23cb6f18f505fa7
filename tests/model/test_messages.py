import pickle

import pytest

from nmsviewer.model import Advice, AmbiguousInput, Notice, Option, Settings
from nmsviewer.model.messages import as_flag


def test_each_interface_words_the_same_error_its_own_way():
    advice = Advice.one_of("truth_columns", ["class x y w h", "class cx cy w h"])
    error = AmbiguousInput("{two} layouts fit --these", advice=advice).at("a.txt")
    cause = "a.txt: {two} layouts fit --these."
    assert error.worded(as_flag) == (
        f'{cause} Use --truth-columns "class x y w h" or --truth-columns "class cx cy w h".'
    )
    for one in (error, pickle.loads(pickle.dumps(error))):
        assert one.code == "ambiguous"
        assert str(one) == (
            f"{cause} Use truth_columns='class x y w h' or truth_columns='class cx cy w h'."
        )


@pytest.mark.parametrize(("method", "followed"), [("none", True), ("standard", False)])
def test_a_notice_knows_when_its_advice_has_been_followed(method, followed):
    notice = Notice("Suppressed.", code="a", advice=Advice("Use {}.", Option("method", "none")))
    assert notice.is_followed_by(Settings(method=method)) == followed
