"""DBN-SVDD on the UCI sensor sets, beside SVDD and PCA-SVDD, under two kinds of anomaly."""

import argparse
from pathlib import Path

import common
import numpy as np
from sklearn.decomposition import PCA

from postlion.train.dbn_svdd import enclose, fit_belief_network
from postlion.train.metrics import misranked_percent
from postlion.train.svdd import smallest_sphere

OUTLIERS = 0.01
HIDDEN = (256, 128)
SLOW_RATE = 2e-5
MOST_TRAINING = 4_000
METHODS = ("SVDD", "PCA-SVDD", "As published", "The same, barely trained", "With the error")


def detectors(normal: np.ndarray, seed: int) -> list:
    """For each method, a function that is above 0 for an anomaly."""

    def sphere_after(project):
        centre, radius = smallest_sphere(project(normal), OUTLIERS)
        return lambda x: np.linalg.norm(project(x) - centre, axis=1) - radius

    def served(network, with_error: bool):
        model = enclose(network, normal, OUTLIERS, with_error)
        return lambda x: model.squared_distance(x) - model.radius**2

    scaled_already = np.zeros_like(normal[0]), np.ones_like(normal[0])
    trained = fit_belief_network(normal, *scaled_already, HIDDEN, seed=seed)
    barely = fit_belief_network(normal, *scaled_already, HIDDEN, seed=seed, rate=SLOW_RATE)
    return [
        sphere_after(lambda x: x),
        sphere_after(PCA(0.95).fit(normal).transform),
        served(trained, with_error=False),
        served(barely, with_error=False),
        served(trained, with_error=True),
    ]


def run(x: np.ndarray, y: np.ndarray, protocol: str, seed: int) -> list[tuple[float, float]]:
    random = np.random.default_rng(seed)
    classes = np.unique(y)
    left_out = [] if protocol == "noise" else random.permutation(classes)[: len(classes) // 3]
    normal = random.permutation(x[~np.isin(y, left_out)])
    cut = int(0.7 * len(normal))
    training, test = normal[:cut][:MOST_TRAINING], normal[cut:]
    low, span = training.min(axis=0), np.ptp(training, axis=0)
    span[span == 0] = 1
    if protocol == "noise":
        anomalies = low + span * random.random(test.shape)
    else:
        anomalies = x[np.isin(y, left_out)]
    is_anomaly = np.arange(len(test) + len(anomalies)) >= len(test)
    training, test = (
        ((rows - low) / span).astype(np.float32)
        for rows in (training, np.vstack([test, anomalies]))
    )
    figures = []
    for detector in detectors(training, seed):
        excess = detector(test)
        accuracy = 50 * ((excess[is_anomaly] > 0).mean() + (excess[~is_anomaly] <= 0).mean())
        figures.append((accuracy, 1 - misranked_percent(excess, is_anomaly) / 100))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print("Balanced accuracy %, and area under the ROC curve. The paper's mean is 97.65%.")
    common.heading("Anomalies", "Set", *METHODS)
    for protocol in ("noise", "unseen classes"):
        for name in ("forest", "gas", "activities"):
            data = np.load(arguments.corpora / f"sensors/{name}.npz")
            x, y = data["x"].astype(float), data["y"]
            mean = np.mean([run(x, y, protocol, seed) for seed in range(arguments.seeds)], axis=0)
            common.row(protocol, name, *(f"{accuracy:.2f} ({area:.2f})" for accuracy, area in mean))


if __name__ == "__main__":
    main()
