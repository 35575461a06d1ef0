"""The flash that a best network's C export takes on a Cortex-M0, beside emlearn's for the same shape.

    uv run --all-groups experiments/microcontroller.py DATA/tables [--tables satimage] [--time-limit 15]

Each figure is the text and data of a whole program, linked with newlib-nano and -Os, whose `main` reads
volatile inputs and stores the class. emlearn converts a scikit-learn MLP with the same layers and ReLU units,
by its `loadable` method (`inline` fails for an MLP in 0.23). The int8 export is also compiled for this
machine, to count the test labels that it changes, and is run in simavr on an ATmega328P.

It needs gcc, gcc-arm-none-eabi, libnewlib-arm-none-eabi, gcc-avr, avr-libc and simavr.
"""

import argparse
import contextlib
import ctypes
import re
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier

import evonet
from evonet.export.exporter import export_model
from evonet.nets.layers import Dense

SIZE_FLAGS = ("-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
CORTEX_M0 = ("arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "--specs=nano.specs", "--specs=nosys.specs")
ATMEGA328P = ("avr-gcc", "-mmcu=atmega328p", "-std=c99")
SIZE_MAIN = """
#include "model.c"
volatile REAL sensors[INPUTS];
volatile long result;
int main(void) {
    REAL numbers[INPUTS], outputs[OUTPUTS];
    for (int i = 0; i < INPUTS; i++) numbers[i] = sensors[i];
    result = (long)CALL;
    return 0;
}
"""
AVR_MAIN = r"""
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include "model.c"
static const float ROWS[][INPUTS] PROGMEM = {VALUES};
static void write_text(const char *text) {
    for (; *text; text++) {
        while (!(UCSR0A & 1 << UDRE0)) {}
        UDR0 = *text;
    }
}
int main(void) {
    float numbers[INPUTS], outputs[OUTPUTS];
    UCSR0B = 1 << TXEN0;
    for (unsigned row = 0; row < sizeof ROWS / sizeof ROWS[0]; row++) {
        memcpy_P(numbers, ROWS[row], sizeof numbers);
        write_text("<");
        write_text(model_predict(numbers, NULL, outputs));
        write_text(">\n");
    }
    cli();
    sleep_mode();
}
"""
AVR_ROW_COUNT = 20


def measure_flash(directory, compiler, main_source, *flags):
    """Link `main_source`, and return the program's bytes of flash."""
    (directory / "main.c").write_text(main_source)
    subprocess.run(
        [*compiler, *SIZE_FLAGS, *flags, "main.c", "-lm", "-o", "main.elf"], cwd=directory, check=True
    )
    sizes = subprocess.check_output(
        [compiler[0].replace("gcc", "size"), "main.elf"], cwd=directory, text=True
    )
    text_bytes, data_bytes = sizes.splitlines()[1].split()[:2]
    return int(text_bytes) + int(data_bytes)


def measure_emlearn(directory, model, shape_flags):
    import setuptools  # noqa: F401, I001  (provides the distutils that emlearn imports)
    import emlearn

    *hidden_sizes, _ = (len(layer.bias) for layer in model.networks[0].layers if isinstance(layer, Dense))
    x = np.random.default_rng(0).normal(size=(100, len(model.schema.inputs)))
    with warnings.catch_warnings(action="ignore"):
        mlp = MLPClassifier(hidden_sizes, max_iter=2, random_state=0)
        mlp.fit(x, np.arange(len(x)) % len(model.schema.classes))
    with contextlib.chdir(directory):  # emlearn compiles into the working directory
        emlearn.convert(mlp, method="loadable").save(name="model", file=str(directory / "model.c"))
    main_source = SIZE_MAIN.replace("CALL", "model_predict(numbers, INPUTS)")
    return measure_flash(
        directory, CORTEX_M0, main_source, "-DREAL=float", f"-I{emlearn.includedir}", *shape_flags
    )


def predict_on_host(directory, x, class_count):
    subprocess.run(["gcc", "-O1", "-shared", "-fPIC", "model.c", "-o", "model.so"], cwd=directory, check=True)
    predict = ctypes.CDLL(str(directory / "model.so")).model_predict
    predict.restype = ctypes.c_char_p
    outputs = (ctypes.c_float * class_count)()
    return np.array([predict((ctypes.c_float * len(row))(*row), None, outputs).decode() for row in x])


def predict_on_avr(directory, x, shape_flags):
    """Return the labels of the rows `x` from simavr, and the program's bytes of flash without the rows."""
    values = ", ".join("{" + ", ".join(map(str, row)).replace("nan", '__builtin_nanf("")') + "}" for row in x)
    flash_bytes = measure_flash(directory, ATMEGA328P, AVR_MAIN.replace("VALUES", values), *shape_flags)
    command = ["simavr", "-m", "atmega328p", "-f", "16000000", "main.elf"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300, check=True)
    return re.findall(r"<(.*?)>", process.stdout + process.stderr), flash_bytes - 4 * x.size


def measure_table(directory, model, test_frame, has_peer):
    x = test_frame[model.schema.input_names].to_numpy(float)
    classes = np.array(model.schema.classes)
    shape_flags = (f"-DINPUTS={x.shape[1]}", f"-DOUTPUTS={len(classes)}")
    main_source = SIZE_MAIN.replace("CALL", "model_predict(numbers, 0, outputs)")
    result = {"network": model.describe(), "parameters": model.parameter_count}
    if has_peer:
        result["emlearn"] = measure_emlearn(directory, model, shape_flags)
    for precision, real_type in ("float64", "double"), ("float32", "float"), ("int8", "float"):
        export_model(
            model, "c", directory / "model.c", overwrite=True, include_rows=True, precision=precision
        )
        result[precision] = measure_flash(
            directory, CORTEX_M0, main_source, f"-DREAL={real_type}", *shape_flags
        )
    labels = predict_on_host(directory, x, len(classes))
    result["unchanged %"] = 100 * np.mean(labels == classes[model.decision.select_class(model.predict(x))])
    avr_labels, result["AVR int8"] = predict_on_avr(directory, x[:AVR_ROW_COUNT], shape_flags)
    result["AVR agrees"] = avr_labels == labels[:AVR_ROW_COUNT].tolist()
    return result


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--tables", nargs="+", default=["satimage"], help="classification tables of numbers")
    parser.add_argument("--time-limit", type=float, default=15)
    parser.add_argument("--max-parameters", type=int, default=1500)
    parser.add_argument("--model", type=Path, help="measure this model of the one table, without a search")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args(argv)
    targets = pd.read_csv(arguments.data_directory / "manifest.csv", index_col="name")["target"]
    results = {}
    for table in arguments.tables:
        table_directory = arguments.data_directory / table
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            if arguments.model is None:
                options = {"time-limit": arguments.time_limit, "max-parameters": arguments.max_parameters}
                flags = [f"--{option}={value}" for option, value in options.items()]
                command = [
                    "search",
                    table_directory / "train.csv",
                    "--target",
                    targets[table],
                    "--out",
                    directory / "run",
                ]
                subprocess.run(
                    [sys.executable, "-m", "evonet", *command, *flags], check=True, capture_output=True
                )
            model = evonet.load(arguments.model or directory / "run").model.drop_unused_inputs()
            test_frame = pd.read_csv(table_directory / "test.csv")
            results[table] = measure_table(directory, model, test_frame, not arguments.no_peers)
    frame = pd.DataFrame.from_dict(results, orient="index")
    print(f"Bytes of flash, on a Cortex-M0 unless stated.\n{frame.round(2).to_string()}")
    if not arguments.no_peers:
        ratios = frame["int8"] / frame["emlearn"]
        print(f"int8 / emlearn: median {statistics.median(ratios):.2f}, worst {ratios.max():.2f}")


if __name__ == "__main__":
    main()
