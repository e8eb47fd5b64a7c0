"""The stored form of an average under its functions' names."""

from fregre.learners.auto.model import AverageModel, ErrorModel

model_state, restore_model = AverageModel.state, AverageModel.restore
error_model_state, restore_error_model = ErrorModel.state, ErrorModel.restore
