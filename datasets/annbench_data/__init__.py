"""Data only: MNIST itself, and the catalogue of sets that can be downloaded."""

from pathlib import Path

MNIST_FOLDER = Path(__file__).with_name("mnist")
