"""Runs C, C++, Java, C# and Visual Basic exports through driver programs."""

import json
import struct
from pathlib import Path

from tests.export.runtimes.harness import (
    export_cases,
    require_tool,
    run_command,
)


def _encode_hex(value):
    if value is None:
        return "-"
    return "x" + (value.encode() if isinstance(value, str) else struct.pack(">d", value)).hex()


def run_driver(directory, cases, *command):
    """Pipe every row through the driver program `command`, and return the predictions by case.

    An input line holds the case's index, its counts of numbers and categories, and their bytes in
    hexadecimal. An output line holds the label, encoded likewise, and the outputs.
    """
    lines = []
    for number, case in enumerate(cases.values()):
        for row in case.rows:
            numbers = case.get_values(row, False)
            categories = case.get_values(row, True)
            values = map(_encode_hex, numbers + categories)
            lines.append(" ".join([f"{number} {len(numbers)} {len(categories)}", *values]) + "\n")
    responses = iter(run_command(directory, *command, stdin="".join(lines)).splitlines())

    def parse_response():
        label, *numbers = next(responses).split()
        return None if label == "-" else bytes.fromhex(label[1:]).decode(), [float(n) for n in numbers]

    return {name: [parse_response() for _ in case.rows] for name, case in cases.items()}


def format_branches(cases, classifier, regressor):
    return "\n".join(
        (classifier if case.model.schema.classes else regressor).format(
            i=i, m=f"M_{name}", n=len(case.columns)
        )
        for i, (name, case) in enumerate(cases.items())
    )


C_DRIVER = """
#include <stdio.h>
#include <string.h>
static void print_outputs(const char *label, const REAL *outputs, int n) {
    printf(label ? "x" : "-");
    for (; label && *label; label++) printf("%02x", (unsigned)(unsigned char)*label);
    for (int i = 0; i < n; i++) printf(" %.17g", (double)outputs[i]);
    printf("\\n");
}
int main(void) {
    static char token[999], texts[999][499];
    const char *c[999];
    REAL x[999];
    int model_index, n, m;
    while (scanf("%d %d %d", &model_index, &n, &m) == 3) {
        for (int i = 0; i < n; i++) {
            unsigned long long bits;
            if (scanf(" x%llx", &bits) != 1) return 1;
            double value;
            memcpy(&value, &bits, 8);
            x[i] = (REAL)value;
        }
        for (int i = 0; i < m; i++) {
            unsigned byte, k = 0;
            if (scanf("%998s", token) != 1) return 1;
            while (sscanf(token + 1 + 2 * k, "%2x", &byte) == 1) texts[i][k++] = (char)byte;
            texts[i][k] = 0;
            c[i] = token[0] == '-' ? NULL : texts[i];
        }
        BRANCHES
    }
    return 0;
}
"""
WARNINGS = ("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wdouble-promotion", "-pedantic", "-Werror")


def get_compiler_flags(precision):
    return ["-O0", *WARNINGS, f"-DREAL={'double' if precision == 'float64' else 'float'}"]


def run_c(directory, cases, precision="float64"):
    gcc = require_tool("gcc")
    files = export_cases(directory, cases, "c", ".c", precision=precision)
    signature = "{m}_predict(const REAL *, const char *const *, REAL *);"
    calls = format_branches(
        cases,
        "if (model_index == {i}) {{ REAL y[{n}]; print_outputs({m}_predict(x, c, y), y, {n}); }}",
        "if (model_index == {i}) {{ REAL y[{n}]; "
        "if ({m}_predict(x, c, y) == y[0]) print_outputs(NULL, y, {n}); }}",
    )
    declarations = format_branches(cases, "const char *" + signature, "REAL " + signature)
    # One translation unit compiles several times faster, and shows that the models' names do not collide.
    includes = "".join(f'#include "{file}"\n' for file in files)
    (directory / "main.c").write_text(declarations + "\n" + includes + C_DRIVER.replace("BRANCHES", calls))
    run_command(directory, gcc, "-std=c99", *get_compiler_flags(precision), "main.c", "-lm", "-o", "main")
    return run_driver(directory, cases, "./main")


def run_cpp(directory, cases, precision="float64"):
    compiler = require_tool("g++")
    files = export_cases(directory, cases, "cpp", ".hpp", precision=precision)
    calls = []
    for i, (name, case) in enumerate(cases.items()):
        x, c = (
            ", ".join(f"{a}[{k}]" for k in range(len(case.get_values(case.rows[0], a == "c")))) for a in "xc"
        )
        label = "r.label" if case.model.schema.classes else "nullptr"
        call = f"auto r = M_{name}::predict({{{x}}}, {{{c}}});"
        calls.append(
            f"if (model_index == {i}) {{ {call} "
            f"print_outputs({label}, r.outputs.data(), {len(case.columns)}); }}"
        )
    includes = "".join(f'#include "{file}"\n' for file in files)
    (directory / "main.cpp").write_text(
        includes + C_DRIVER.replace("BRANCHES", "(void)c;" + "\n".join(calls))
    )
    (directory / "other.cpp").write_text(f'#include "{files[0]}"\n' * 2)
    run_command(
        directory,
        compiler,
        "-std=c++17",
        *get_compiler_flags(precision),
        "main.cpp",
        "other.cpp",
        "-o",
        "main",
    )
    return run_driver(directory, cases, "./main")


JAVA_DRIVER = """
import static java.nio.charset.StandardCharsets.UTF_8;
import java.util.*;
public class Main {
    static void print_outputs(String label, double[] outputs) {
        String line = label == null ? "-" : "x" + HexFormat.of().formatHex(label.getBytes(UTF_8));
        for (double output : outputs) line += " " + output;
        System.out.println(line);
    }
    public static void main(String[] arguments) {
        for (Scanner in = new Scanner(System.in); in.hasNext();) {
            int model_index = in.nextInt();
            double[] x = new double[in.nextInt()];
            String[] c = new String[in.nextInt()];
            for (int i = 0; i < x.length; i++)
                x[i] = Double.longBitsToDouble(Long.parseUnsignedLong(in.next().substring(1), 16));
            for (int i = 0; i < c.length; i++) {
                String token = in.next();
                byte[] bytes = HexFormat.of().parseHex(token.substring(1));
                c[i] = token.equals("-") ? null : new String(bytes, UTF_8);
            }
            BRANCHES
        }
    }
}
"""


def run_java(directory, cases):
    javac = require_tool("javac")
    files = export_cases(directory, cases, "java", ".java")
    call = "if (model_index == {i}) {{ var r = {m}.predict(x, c); print_outputs(LABEL, r.outputs); }}"
    calls = format_branches(cases, call.replace("LABEL", "r.label"), call.replace("LABEL", "null"))
    (directory / "Main.java").write_text(JAVA_DRIVER.replace("BRANCHES", calls))
    run_command(directory, javac, "-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "Main.java", *files)
    return run_driver(directory, cases, require_tool("java"), "-cp", ".", "Main")


CSHARP_DRIVER = """
using System;
using System.Linq;
using System.Text;
static void PrintOutputs(string label, double[] outputs) => Console.WriteLine(
    (label == null ? "-" : "x" + Convert.ToHexString(Encoding.UTF8.GetBytes(label)))
    + " " + string.Join(" ", outputs));
for (string line; (line = Console.ReadLine()) != null;) {
    var tokens = line.Split(' ');
    int model_index = int.Parse(tokens[0]), n = int.Parse(tokens[1]);
    var x = tokens[3..(3 + n)]
        .Select(w => BitConverter.Int64BitsToDouble(Convert.ToInt64(w[1..], 16))).ToArray();
    var c = tokens[(3 + n)..]
        .Select(w => w == "-" ? null : Encoding.UTF8.GetString(Convert.FromHexString(w[1..])));
    BRANCHES
}
"""


def run_dotnet(directory, cases, compiler, *arguments):
    """Compile the models to a library with `compiler`, and call them from C#."""
    host = Path(require_tool("dotnet")).resolve()
    roslyn = max(host.parent.glob("sdk/*/Roslyn/bincore"))
    framework = max(host.parent.glob("shared/Microsoft.NETCore.App/*"))
    libraries = max(host.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*"))
    assemblies = (
        "System.Runtime",
        "System.Console",
        "System.Linq",
        "System.Text.Encoding.Extensions",
        "System.Memory",
        "Microsoft.VisualBasic.Core",
    )
    common = [
        "-nologo",
        "-noconfig",
        "-nostdlib",
        "-warnaserror",
        *(f"-r:{libraries}/{n}.dll" for n in assemblies),
    ]
    arguments = [argument.format(libraries=libraries) for argument in arguments]
    run_command(directory, host, roslyn / compiler, *common, "-target:library", "-out:models.dll", *arguments)
    call = (
        "if (model_index == {i}) {{ var r = {m}.Predict(x, c.ToArray()); PrintOutputs(LABEL, r.Outputs); }}"
    )
    calls = format_branches(cases, call.replace("LABEL", "r.Label"), call.replace("LABEL", "null"))
    (directory / "main.cs").write_text(CSHARP_DRIVER.replace("BRANCHES", calls))
    run_command(directory, host, roslyn / "csc.dll", *common, "-r:models.dll", "-out:main.dll", "main.cs")
    config = {"runtimeOptions": {"framework": {"name": framework.parent.name, "version": framework.name}}}
    (directory / "main.runtimeconfig.json").write_text(json.dumps(config))
    return run_driver(directory, cases, host, "main.dll")


def run_csharp(directory, cases):
    files = export_cases(directory, cases, "csharp", ".cs")
    return run_dotnet(directory, cases, "csc.dll", "-warn:9999", "-langversion:7.3", *files)


def run_vb(directory, cases):
    runtime = "-vbruntime:{libraries}/Microsoft.VisualBasic.Core.dll"
    files = export_cases(directory, cases, "vb", ".vb")
    return run_dotnet(
        directory,
        cases,
        "vbc.dll",
        runtime,
        "-nosdkpath",
        '-define:_MYTYPE="Empty"',
        "-optioncompare:text",
        *files,
    )
