"""A simulated Walabot, and the people, things and walls to put before it (docs/simulator.md)."""

from twlive.room.plan import SensorPose
from twlive.simulation.bodies import LYING, SITTING, Build, Person, Pose, Reflector, Truth
from twlive.simulation.flaws import Flaws
from twlive.simulation.hardware import Hardware
from twlive.simulation.motion import (
    EATING,
    FIDGETING,
    TYPING,
    Away,
    Breathing,
    Busy,
    Fall,
    Lie,
    Sit,
    Stand,
    Walk,
)
from twlive.simulation.scenes import Room, Scene
from twlive.simulation.take import Take, simulate
from twlive.simulation.things import Chair, Curtain, Door, Fan, Pet, Robot
from twlive.simulation.wall_families import random_wall
from twlive.simulation.walls import Layer, Slab

__all__ = [
    "EATING", "FIDGETING", "LYING", "SITTING", "TYPING", "Away", "Breathing", "Build", "Busy",
    "Chair", "Curtain", "Door", "Fall", "Fan", "Flaws", "Hardware", "Layer", "Lie", "Person", "Pet",
    "Pose", "Reflector", "Robot", "Room", "Scene", "SensorPose", "Sit", "Slab", "Stand", "Take",
    "Truth", "Walk", "random_wall", "simulate",
]  # fmt: skip
