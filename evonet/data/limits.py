"""Size limits for tables. The number of rows is limited only by memory."""

MAX_UNPACKED_BYTES = 100 * 2**30  # of a compressed file or a pipe, which is copied to the temporary directory
MAX_WORKBOOK_BYTES = 2 * 2**30  # after decompression
MAX_WORKBOOK_CELLS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_LEVELS = 1_000_000
MAX_UNSUPERVISED_LEVELS = 1_000  # without a target, a larger category is left out
MIN_ROWS = 5
