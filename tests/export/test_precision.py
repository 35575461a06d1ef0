"""Exports in float32 and int8, on this machine and on microcontrollers."""

import ctypes
import json
import re
import subprocess

import numpy as np
import pytest

from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.export.deviation import predict_rounded
from evonet.export.exporter import export_model
from evonet.export.source.c_math import format_math_functions
from tests.export.builders import NetworkBuilder, make_classifier, make_regressor, make_rows
from tests.export.cases import make_case
from tests.export.forecasters import FORECASTERS
from tests.export.models import MODELS
from tests.export.runtimes import compiled, evaluators
from tests.export.runtimes.harness import require_tool, run_command

ORDINARY_ROW_COUNT = 27  # with the rows that have missing values, but not the far ones
OFFSET = 1_000_000_000_002.0  # of the column "offset", which float32 cannot resolve
NAMES = [
    *(
        "lookups",
        "text",
        "claims",
        "autoencoder",
        "ensemble_class",
        "ensemble_value",
        "typical",
        "gmdh_value",
    ),
    *("mlp_sine", "mlp_logistic", "labelled_map", "tie", "ensemble", "panel", "classes"),
]


def make_single_precision_cases(names, subtracts_offset):
    cases = {}
    for name in names:
        model = (MODELS | FORECASTERS)[name]
        case, expected = make_case(model, make_rows(model.schema.inputs)[:ORDINARY_ROW_COUNT])
        for row in case.rows:
            if subtracts_offset and "offset" in row:
                row["offset"] -= OFFSET
        cases[name] = case, expected
    return cases


def compute_errors(run_cases, cases, directory, **options):
    """Return each case's largest error, as a fraction of its largest output."""
    actual = run_cases(directory, {name: case for name, (case, _) in cases.items()}, **options)
    errors = {}
    for name, (_, expected) in cases.items():
        numbers, expected_numbers = (
            np.array([row for _, row in rows], float) for rows in (actual[name], expected)
        )
        errors[name] = np.abs(numbers - expected_numbers).max() / np.abs(expected_numbers).max()
    return errors


@pytest.mark.parametrize("variant", ["c", "c for a Cortex-M0", "onnx"])
def test_float32_agrees_to_single_precision(variant, tmp_path, monkeypatch):
    if variant == "c for a Cortex-M0":
        monkeypatch.setattr(compiled, "WARNINGS", (*compiled.WARNINGS, "-DEVONET_SOFT_FLOAT"))
    is_onnx = variant == "onnx"
    cases = make_single_precision_cases(
        [name for name in NAMES if not is_onnx or name != "text"], not is_onnx
    )
    errors = compute_errors(
        evaluators.run_onnx if is_onnx else compiled.run_c, cases, tmp_path, precision="float32"
    )
    assert errors.pop("ensemble") < 1e-3  # its dates are not whole days, and lose minutes as floats
    assert all(error < 1e-4 for error in errors.values()), errors


def test_int8_agrees_with_the_estimate_that_export_prints(tmp_path):
    names = ["lookups", "text", "autoencoder", "ensemble_class", "ensemble_value", "typical", "panel"]
    cases = make_single_precision_cases(names, subtracts_offset=True)
    errors = compute_errors(compiled.run_cpp, cases, tmp_path, precision="int8")
    assert all(0 < error < 0.06 for error in errors.values()), errors
    x = make_rows(MODELS["typical"].schema.inputs)[:ORDINARY_ROW_COUNT]
    expected = MODELS["typical"].predict(x)
    estimate = np.abs(predict_rounded(MODELS["typical"], "int8", x) - expected).max() / expected.max()
    assert estimate == pytest.approx(errors["typical"], rel=0.01)


def test_a_column_that_float32_cannot_resolve_takes_raw_and_relative_values(tmp_path):
    model = make_regressor(NetworkBuilder(0, (Column("pressure", low=1_000_000, high=1_000_008),)), "linear")
    messages = export_model(model, "c", tmp_path / "m.c", precision="float32")
    assert any('"pressure": for full accuracy, pass the value minus 1000004.0' in text for text in messages)
    case, expected = make_case(model, np.array([[1_000_001.5], [1_000_001.51]]))
    case.rows[1]["pressure"] -= 1_000_004
    assert compute_errors(compiled.run_c, {"m": (case, expected)}, tmp_path, precision="float32")["m"] < 1e-6


@pytest.mark.parametrize("flags", [(), ("-DEVONET_SOFT_FLOAT",)])
def test_the_math_functions_agree_with_numpy(flags, tmp_path):
    positive = np.geomspace(1e-30, 1e30, 999)
    signed = np.linspace(-86, 86, 999)
    checks = {"exp": (signed, 0), "log": (positive, 2e-7), "sqrt": (np.append(positive, 0), 0)}
    checks |= {
        "tanh": (signed / 9, 4e-7),
        "sin": (signed * 9, 3e-7),
        "floor": (np.append(signed, [-3, 1e20]), 0),
    }
    functions = format_math_functions([f"compute_{name}" for name in checks], "", str)
    (tmp_path / "m.c").write_text(f"#include <stdint.h>\n#include <string.h>\n{functions}")
    run_command(tmp_path, require_tool("gcc"), *flags, "-shared", "-fPIC", "m.c", "-o", "m.so")
    library = ctypes.CDLL(tmp_path / "m.so")
    for name, (x, atol) in checks.items():
        function = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((f"compute_{name}", library))
        x = x.astype(np.float32).astype(float)
        np.testing.assert_allclose(list(map(function, x)), getattr(np, name)(x), 6e-7, atol, err_msg=name)


def test_a_network_of_1454_parameters_fits_8_kb_on_a_cortex_m0_without_doubles(tmp_path):
    inputs = tuple(Column(f"x{i}", low=0, high=255) for i in range(36))
    builder = NetworkBuilder(0, inputs)
    builder.encode = builder.encode.select_features(np.flatnonzero(builder.encode.scale < 1))
    builder.width = len(inputs)
    model = make_classifier(
        builder.add_dense(32).add("silu"), "mlp", (Column("y", "category", tuple("abcdef")),)
    )
    assert model.parameter_count == 1454
    messages = export_model(model, "c", tmp_path / "m.c", precision="int8")
    main = '#include "m.c"\nfloat x[36], y[6];\nint main(void) { return *m_predict(x, 0, y); }'
    (tmp_path / "main.c").write_text(main)
    flags = (
        "-mcpu=cortex-m0",
        "-mthumb",
        "-Os",
        "--specs=nano.specs",
        "--specs=nosys.specs",
        "-Wl,--gc-sections",
    )
    run_command(tmp_path, require_tool("arm-none-eabi-gcc"), *flags, *compiled.WARNINGS, "main.c")
    text_bytes, data_bytes = map(int, run_command(tmp_path, "arm-none-eabi-size", "a.out").split()[6:8])
    assert text_bytes + data_bytes <= 8000
    symbols = [line.split() for line in run_command(tmp_path, "arm-none-eabi-nm", "-S", "a.out").splitlines()]
    assert not [symbol for *_, symbol in symbols if re.match(r"__aeabi_(d|f2d)", symbol)]
    table_bytes = sum(int(symbol[1], 16) for symbol in symbols if re.match("m_[A-Z]", symbol[-1]))
    reported_bytes = int(re.search(r"Constants take ([\d,]+)", messages[0])[1].replace(",", ""))
    assert reported_bytes == pytest.approx(table_bytes, rel=0.05)
    assert re.search(r"random rows.*% of labels are unchanged", messages[-1])


AVR_DRIVER = r"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include "m.c"
static void run(const float *numbers, const char *const *categories) {
    float outputs[3];
    m_predict(numbers, categories, outputs);
    long digits = 1000000L + (long)(outputs[0] * 1e6f);
    for (long unit = 1000000L; unit >= 0; unit = unit ? unit / 10 : -1) {
        while (!(UCSR0A & 1 << UDRE0)) {}
        UDR0 = unit ? '0' + digits / unit % 10 : '\n';
    }
}
int main(void) {
    UCSR0B = 1 << TXEN0;
    CALLS
    cli();
    sleep_mode();
}
"""


def test_int8_runs_from_flash_on_an_atmega328p(tmp_path):
    model = MODELS["lookups"]
    x = make_rows(model.schema.inputs)[:8]
    x[:, -1] = 3  # a level that needs no escapes in C
    case, _ = make_case(model, x)
    calls = [
        f"run((float[]){{{str(case.get_values(row, False))[1:-1]}}}, "
        f"(const char *[]){{{json.dumps(case.get_values(row, True))[1:-1]}}});"
        for row in case.rows
    ]
    export_model(model, "c", tmp_path / "m.c", precision="int8")
    (tmp_path / "main.c").write_text(AVR_DRIVER.replace("CALLS", "\n".join(calls)))
    run_command(
        tmp_path, require_tool("avr-gcc"), "-mmcu=atmega328p", "-std=c99", "-Os", "-Wall", "-Werror", "main.c"
    )
    data_bytes = int(run_command(tmp_path, "avr-size", "a.out").split()[7])
    assert data_bytes < 400  # only the driver's rows and the labels are in RAM
    command = [require_tool("simavr"), "-m", "atmega328p", "-f", "16000000", "a.out"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=True)
    probabilities = [int(digits) / 1e6 for digits in re.findall(r"1(\d{6})", process.stderr)]
    np.testing.assert_allclose(probabilities, predict_rounded(model, "int8", x)[:, 0], atol=1e-5)


@pytest.mark.parametrize(("format", "precision"), [("onnx", "int8"), ("java", "float32"), ("sql", "float32")])
def test_a_precision_that_a_format_lacks_is_rejected(format, precision, tmp_path):
    with pytest.raises(InputError, match=f"no --precision {precision}.*c\\|cpp"):
        export_model(MODELS["pnn"], format, tmp_path / "out", precision=precision)
