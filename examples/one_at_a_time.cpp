// Trains a small network on image files, one at a time, and classifies another.
// FOLDER has a subfolder of BMP (or PNG, JPEG, PNM) files for each class.

#include <algorithm>
#include <convolt/convolt.hpp>
#include <iostream>
#include <map>
#include <random>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: one_at_a_time FOLDER IMAGE");
  auto files = convolt::find_images(argv[1]);
  std::map<std::string, int> labels;
  std::vector<std::string> classes;
  for (const auto& file : files) {
    const std::string name = file.parent_path().filename();
    if (labels.emplace(name, classes.size()).second) classes.push_back(name);
  }

  convolt::Model model({3, 32, 32});
  model.set_class_names(classes);
  for (const int channels : {6, 16}) {
    model.add("conv", {{"channels", channels}, {"kernel", 5}}).add("tanh");
    model.add("max_pool", {{"kernel", 2}});
  }
  model.add("flatten").add("linear", {{"features", "classes"}});
  model.normalization() = {.mean = {0.5}, .std = {0.25}};
  model.recipe().lr = 0.005;
  convolt::Network network(model);

  std::mt19937 random(0);
  for (int epoch = 1; epoch <= 3; ++epoch) {
    std::shuffle(files.begin(), files.end(), random);
    double loss = 0;
    for (const auto& file : files) {
      const int label = labels.at(file.parent_path().filename());
      loss += network.train_step(convolt::load_image(file, model), {label});
    }
    std::cout << "epoch " << epoch << ": loss " << loss / files.size() << '\n';
  }

  const auto scores = network.predict(convolt::load_image(argv[2], model));
  std::cout << argv[2] << ": " << convolt::best_classes(model, scores)[0][0].name << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
