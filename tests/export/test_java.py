"""Java's limits on the size of a class, and packages."""

import pytest

from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.export.exporter import export_model
from tests.export.builders import NetworkBuilder, make_regressor
from tests.export.models import MODELS
from tests.export.runtimes.harness import require_tool, run_command


def make_deep_model(layer_count):
    builder = NetworkBuilder(0)
    for _ in range(layer_count):
        builder.add_dense(1).add("tanh")
    return make_regressor(builder, "mlp")


def test_models_with_thousands_of_columns_or_tables_compile_in_a_package(tmp_path):
    columns = tuple(Column(f"c{i}", "category", ("a", "é")) for i in range(3000))
    models = {"Wide": make_regressor(NetworkBuilder(0, columns), "linear"), "Deep": make_deep_model(1100)}
    for name, model in models.items():
        export_model(model, None, tmp_path / f"{name}.java", package="com.example.risk")
    run_command(
        tmp_path, require_tool("javac"), "-J-XX:TieredStopAtLevel=1", "-d", "out", "Wide.java", "Deep.java"
    )
    assert (tmp_path / "out/com/example/risk/Wide.class").is_file()


@pytest.mark.parametrize("limit", ["_MAX_SCORE_NODES", "_MAX_TABLES", "_MAX_STRINGS_PER_TABLE"])
def test_a_model_beyond_a_limit_is_rejected(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(f"evonet.export.source.java.{limit}", 0)
    with pytest.raises(InputError, match=r"limits of a Java class.*onnx"):
        export_model(MODELS["typical"], "java", tmp_path / "Model.java")
