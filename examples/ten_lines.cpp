// Trains the shipped LeNet on DATA, and classifies IMAGE. Usage: ten_lines DATA IMAGE
#include <convolt/convolt.hpp>
#include <iostream>
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const convolt::Model model = convolt::Model::load("lenet");
  const auto data = convolt::Dataset::load(argv[1], data_options(model));
  convolt::Network network(complete(model, data));
  train(network, data);
  const convolt::Tensor scores = network.predict(convolt::load_image(argv[2], model));
  std::cout << best_classes(network.model(), scores)[0][0].name << '\n';
}
