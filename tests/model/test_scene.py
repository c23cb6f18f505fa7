from nmsviewer.model.scene import Scene, SceneBox, SceneObject


def test_rows_lead_from_ranked_candidates_back_to_the_scenes_boxes():
    boxes = (SceneBox((0, 0, 1, 1), 0.2), SceneBox((2, 2, 3, 3), 0.9, 1))
    dataset = Scene((40, 30), ("a", "b"), boxes, (SceneObject((2, 2, 3, 4), 1),)).dataset()
    assert dataset.candidates.ids.tolist() == [1, 0]
    assert dataset.candidates.boxes.tolist() == [[2, 2, 3, 3], [0, 0, 1, 1]]
    assert dataset.classes.names[dataset.candidates.labels[0]] == "b"
    assert dataset.truth.xywh.tolist() == [[2, 2, 1, 2]]
    assert dataset.images[0].size == (40, 30)


def test_an_empty_scene_is_one_image_with_no_truth():
    dataset = Scene().dataset()
    assert (len(dataset), dataset.candidates.boxes.shape, dataset.truth) == (1, (0, 4), None)
