"""Training the attention CNN against the same layers in Keras, on the same JAX and cores."""

from itertools import islice

import numpy as np

from benchmarks.harness import Comparison, seconds
from speclib.numerics.attention_cnn import Architecture, initial_weights

ROWS, BANDS, BATCH, EPOCHS = 192, 216, 16, 4


def measure():
    from benchmarks.keras_cnn import keras_network
    from speclib.numerics.cnn_training import train

    rng, plan = np.random.default_rng(0), Architecture()
    inputs, Y = rng.normal(size=(ROWS, BANDS, 3)).astype(np.float32), rng.normal(size=(ROWS, 3)).astype(np.float32)
    epochs = train(plan, inputs, Y, 2 * EPOCHS, BATCH, 0.001, 0.01, 0)
    weights = initial_weights(plan, BANDS, 3, 3, rng)
    peer = keras_network(plan, weights, BANDS)
    peer.compile("adam", "mse", jit_compile=True, steps_per_execution=ROWS // BATCH)
    # The better of two leaves out the first, in which both compile.
    ours = seconds(lambda: list(islice(epochs, EPOCHS)), 2)
    theirs = seconds(lambda: peer.fit(inputs, Y, batch_size=BATCH, epochs=EPOCHS, verbose=0), 2)
    yield Comparison(f"`attention-cnn`, {EPOCHS} epochs, {ROWS} x {BANDS} (a call)", ours, "Keras on JAX", theirs)
