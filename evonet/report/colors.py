"""The palette of the report. It is apart from the charts, so that using it imports no Matplotlib."""

COLORS = (
    *("#2563a8", "#e07b26", "#2f9468", "#c8454d", "#8461b5"),
    *("#8c6a4f", "#d46fae", "#5f6b78", "#a3a52a", "#2aa9bd"),
)
GRAY = "#9aa5b1"
TEXT_COLOR = "#1f2933"
