"""In-process runs on data frames."""

from evonet.config.options import build_options
from evonet.data.row_encoder import encode_rows
from evonet.data.table import Table
from evonet.engine.callbacks import RunCallback
from evonet.model.predict import predict_columns
from evonet.storage.file_names import BEST_MODEL_FILE
from evonet.workflows.registry import get_workflow
from evonet.workflows.runner import start_run


def run_workflow(kind, frame, output_directory=None, callback=None, **options):
    settings = build_options(get_workflow(kind).settings_type, options)
    return start_run(kind, Table.from_frame(frame), settings, output_directory, callback or RunCallback())


def predict_frame(run_result, frame, file_name=BEST_MODEL_FILE):
    model = run_result.models[file_name]
    x, _ = encode_rows(Table.from_frame(frame), model.schema.inputs)
    return predict_columns(model, x)
