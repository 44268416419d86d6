#include <fmt/core.h>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {

void run_eval(const Arguments& arguments) {
  Model model = load_model(arguments);
  const Device device(arguments.device);
  ProgressBar bar;
  const Dataset data =
      load_data(arguments, model, {.classes = model.class_names(), .test_only = true}, bar);
  if (data.test.size() == 0) {
    throw Error(ErrorCode::invalid_data, arguments.data + ": there are no test examples");
  }
  const Shape& shape = data.test.inputs.shape();
  if (model.input().empty()) model.set_input({shape.begin() + 1, shape.end()});
  if (model.class_count() == 0) model.set_class_names(data.classes);

  Network network = make_network(arguments, model, device, bar);
  load_trained_weights(arguments, network);
  const Evaluation result = evaluate(network, data.test, batch_to_infer(arguments, model));
  if (arguments.json) return json::print(result, device);
  fmt::print("test loss {:.4f}, accuracy {:.2f}% on {}\n", result.loss, 100 * result.accuracy,
             counted(result.examples, "example", "examples"));
}

}  // namespace convolt::cli
