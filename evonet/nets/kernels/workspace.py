"""The arguments that the MLP kernels share.

The parameters are one flat vector: each layer's weights [inputs, outputs] and bias, padded to whole SIMD
vectors; a scale for each input; then the embeddings' increments [knots, embedding size, embedded features].
The scales and increments are folded into `effective` weights and knot values before each pass.
The first layer reads the other features, then the entity embeddings, then the piecewise-linear embeddings.
"""

from typing import NamedTuple

from evonet.arrays import Floats, Ints


class TrainingArrays(NamedTuple):
    """C-contiguous float32 training rows. An embedded feature holds its knot position."""

    x: Floats  # [rows, other features + embedded features]
    y: Floats  # [rows, outputs]
    sample_weights: Floats  # [rows], with mean 1


class EntityTable(NamedTuple):
    """The learned embeddings of all categories. Entry 0 is the default, which is always zero."""

    indices: Ints  # [rows, keys], int32: each training row's entries
    values: Floats  # [entries, embedding size]
    batch_entries: Ints  # [batch size, keys], int32: the entries that the last batch read
    dropout: float  # the probability of reading the default instead, as an unseen category does


class Workspace(NamedTuple):
    """A network's layout and buffers."""

    widths: Ints  # [layers + 1], padded
    activations: Ints  # [layers]: indices into HIDDEN_ACTIVATIONS
    offsets: Ints  # into the parameters: each layer's weights, then the input scales, then the embeddings
    embedded_count: int
    embedding_size: int
    entities: EntityTable
    loss: int  # a LossKind
    loss_parameters: Floats  # [outputs]: the quantile of PINBALL, or the power of TWEEDIE
    effective: Floats
    values: Floats  # [layers + 1, batch size * max width]: each layer's input, then the network's output
    deltas: Floats  # the same shape: each activation's derivative, and after a backward pass the loss's
    scratch: Floats
    zeros: Floats
    ones: Floats
    dropout_masks: Floats  # a long random pattern that each batch reads at another offset, or empty
