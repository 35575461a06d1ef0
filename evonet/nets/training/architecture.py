"""The structure and the loss of an MLP."""

from dataclasses import dataclass

from evonet.nets.training.loss import Loss

HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "exp", "sine", "relu", "silu")


@dataclass(frozen=True)
class Architecture:
    hidden_sizes: tuple[int, ...]
    activations: tuple[str, ...]  # one for each hidden layer
    embedding_size: int = 0  # piecewise-linear functions of each continuous feature
    knot_count: int = 16
    embedding_lr_scale: float = 1.0  # the embeddings' learning rate, relative to the weights'
    output_activation: str = "identity"  # a loss with a log link replaces it by `exp`
    loss: Loss | None = None  # by default, that of the training data
    entity_embedding_size: int = 0  # learned features for each of the data's entity keys
