#pragma once

// All of Convolt's C++ interface. docs/reference/library.md is the guide to it, and
// docs/reference/compatibility.md says what later releases keep. A class that is declared here but
// not defined is the library's own. An object that has been moved from may only be assigned to or
// destroyed.

#include "convolt/communicator.hpp"
#include "convolt/dataset.hpp"
#include "convolt/device.hpp"
#include "convolt/device_stream.hpp"
#include "convolt/device_tensor.hpp"
#include "convolt/dropout.hpp"
#include "convolt/error.hpp"
#include "convolt/evaluation.hpp"
#include "convolt/files.hpp"
#include "convolt/image.hpp"
#include "convolt/inspect.hpp"
#include "convolt/loss_scaler.hpp"
#include "convolt/model.hpp"
#include "convolt/network.hpp"
#include "convolt/onnx.hpp"
#include "convolt/operator.hpp"
#include "convolt/prediction.hpp"
#include "convolt/predictor.hpp"
#include "convolt/preprocessing.hpp"
#include "convolt/progress.hpp"
#include "convolt/recipe.hpp"
#include "convolt/run_files.hpp"
#include "convolt/runs.hpp"
#include "convolt/scores.hpp"
#include "convolt/setting.hpp"
#include "convolt/sharded_tensor.hpp"
#include "convolt/survey.hpp"
#include "convolt/tensor.hpp"
#include "convolt/threads.hpp"
#include "convolt/training.hpp"
#include "convolt/types.hpp"
#include "convolt/version.hpp"
