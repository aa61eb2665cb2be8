"""Each detector on the stand-in's frames, wherever the arm goes."""

import numpy as np
import pytest
from camera_world import move, shoot, start_world, true_pixel

from bench.vision import MultipleTargets, TargetFinder, TargetLost, TargetSettings

SCENES = {
    "disc": {},
    "bright": {"polarity": "bright"},
    "blob": {"target": "blob", "hue_deg": 220.0},
    "aruco": {"target": "aruco", "marker_id": 5},
    "stand": {"cameras_on": "stand"},
}


def finder_for(scene):
    keys = {key: scene[key] for key in scene.keys() & TargetSettings.model_fields}
    return TargetFinder(TargetSettings(kind=scene.get("target", "disc"), **keys))


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 20), marks=pytest.mark.acceptance)])
def test_the_target_is_found_in_view_and_nothing_else_is_ever_taken_for_it(name, seeds):
    finder, margin = finder_for(SCENES[name]), 75 if name == "aruco" else 35
    for seed in seeds:
        world, in_view = start_world(seed, scene=SCENES[name]), 0
        for position in np.random.default_rng(seed).uniform((0, -0.3, 0.4), (0.6, 0.3, 0.6), (200, 3)):
            move(world, position)
            truth = true_pixel(world)
            visible = (np.abs(truth - (511.5, 383.5)) < (512 - margin, 384 - margin)).all()
            in_view += visible
            try:
                assert finder.find(shoot(world)) == pytest.approx(truth, abs=0.35)
            except TargetLost:
                assert not visible
        assert in_view > 30


@pytest.mark.parametrize("name", SCENES)
def test_a_decoy_is_a_second_candidate(name):
    with pytest.raises(MultipleTargets):
        finder_for(SCENES[name]).find(shoot(start_world(scene=SCENES[name] | {"decoy_m": (-0.06, 0.03)})))
