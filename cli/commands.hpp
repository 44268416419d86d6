#pragma once

#include "arguments.hpp"

/// Each command prints its result on standard output, and all else on standard error.
namespace convolt::cli {

void run_data(const Arguments& arguments);
void run_train(const Arguments& arguments);
void run_eval(const Arguments& arguments);
void run_predict(const Arguments& arguments);
void run_run(const Arguments& arguments);
void run_summary(const Arguments& arguments);
void run_bench(const Arguments& arguments);
void run_op(const Arguments& arguments);
void run_vectors(const Arguments& arguments);
void run_compare(const Arguments& arguments);
void run_export(const Arguments& arguments);
void run_devices(const Arguments& arguments);

}  // namespace convolt::cli
