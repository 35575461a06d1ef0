"""The JavaScript module in a page, and on the values that JavaScript programs have."""

import json

import numpy as np
from playwright.sync_api import sync_playwright

from evonet.data.schema import Column
from evonet.export.exporter import export_model
from tests.export.builders import INPUTS, NetworkBuilder, make_classifier, make_regressor
from tests.export.cases import assert_agreement, make_case
from tests.export.models import MODELS
from tests.export.runtimes.harness import flatten_named_outputs, require_tool, run_command
from tests.report.test_page import OFFLINE_FLAGS


def test_a_module_pasted_into_a_page_agrees_with_predict_in_chromium(tmp_path):
    markup = Column("</script><!--<script>", "category", ("</script>", "__proto__"))
    models = {
        "text": MODELS["text"],
        "markup": make_classifier(NetworkBuilder(0, (markup, INPUTS[0])), "linear", (markup,)),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_tool("chromium"), args=OFFLINE_FLAGS)
        for name, model in models.items():
            export_model(model, None, tmp_path / f"{name}.js")
            source = (tmp_path / f"{name}.js").read_text()
            page = browser.new_page(offline=True)
            page.set_content(f'<script type="module">{source}\nwindow.predict = predict;</script>')
            case, expected = make_case(model)
            results = page.evaluate("(rows) => rows.map((row) => window.predict(row))", case.rows)
            assert_agreement([flatten_named_outputs(case, outputs) for outputs in results], expected, name)
        browser.close()


def test_dates_and_numbers_may_be_objects_or_strings_and_a_mistake_throws(tmp_path):
    model = make_regressor(NetworkBuilder(0, (INPUTS[0], INPUTS[4])), "linear")
    export_model(model, None, tmp_path / "m.mjs")
    script = """
        import { predict } from "./m.mjs";
        function attempt(row) {
            try { return predict(row).prediction; } catch (error) { return error.message; }
        }
        console.log(JSON.stringify([
            { age: 40, day: new Date(Date.UTC(2023, 2, 1, 6)) },
            { age: " 40 ", day: "2023-03-01 06:00" },
            { age: "NA", day: "" },
            { age: "4o", day: null },
            { Age: 40, day: null },
        ].map(attempt)));
    """
    command = ("env", "TZ=Asia/Tokyo", require_tool("node"), "--input-type=module")
    *predictions, unreadable, absent = json.loads(run_command(tmp_path, *command, stdin=script))
    np.testing.assert_allclose(
        predictions, model.predict(np.array([[40, 19417.25]] * 2 + [[np.nan] * 2]))[:, 0]
    )
    assert '"4o" in "age"' in unreadable
    assert '"age" is absent' in absent
