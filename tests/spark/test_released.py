"""What any release saved, every later one opens whole. A failure here is never mended by writing the files again."""

import pytest
from pyspark.ml import PipelineModel

from tests.fixtures.recipe import FOLDERS, describe_pipeline, expected_of


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_pipeline_gives_what_it_gave(spark, folder):
    pipeline = PipelineModel.load(str(folder / "pipeline"))
    assert describe_pipeline(spark, pipeline) == expected_of(folder, "pipeline")
