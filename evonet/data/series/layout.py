"""The positions of the target and the time among the inputs of a series dataset."""

from evonet.data.schema import Column

TARGET_INDEX = 0
TIME_INDEX = 1
ROW_TIME_COLUMN = Column("step")  # the time column of a table that has none
