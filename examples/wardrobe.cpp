// Makes a data set for a detector from Fashion-MNIST, by dyeing its garments and scattering them
// over pale backgrounds. OUT gets `scenes/`, in YOLO's layout, and a large `poster.ppm` of garments
// from the test split.
//
// Usage: wardrobe FASHION_MNIST OUT

#include <algorithm>
#include <array>
#include <cmath>
#include <convolt/convolt.hpp>
#include <fstream>
#include <iostream>
#include <numbers>
#include <random>

namespace {

namespace fs = std::filesystem;
using Colour = std::array<float, 3>;

constexpr int garment_side = 28;

/// With a `hue` that counts turns.
Colour colour_of(float hue, float middle, float swing) {
  Colour colour{};
  for (int c = 0; c < 3; ++c)
    colour[c] = middle + swing * std::cos(2 * std::numbers::pi_v<float> * (hue - c / 3.F));
  return colour;
}

/// Between its pixels, from 0 to 1. It is 0 outside of the garment.
float brightness_at(const convolt::Examples& garments, std::int64_t index, float x, float y) {
  const auto pixels = garments.inputs.values<std::uint8_t>();
  float sum = 0;
  for (const float row : {std::floor(y), std::floor(y) + 1}) {
    for (const float column : {std::floor(x), std::floor(x) + 1}) {
      if (std::min(row, column) < 0 || std::max(row, column) >= garment_side) continue;
      const auto place = static_cast<int>(row * garment_side + column);
      sum += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
             pixels[index * garment_side * garment_side + place];
    }
  }
  return sum / 255;
}

class Scene {
 public:
  /// Each of its cells gets a garment.
  Scene(const convolt::Examples& garments, int columns, int rows, int cell, std::mt19937& random)
      : width_(columns * cell), height_(rows * cell) {
    const auto between = [&](float low, float high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const float hue = between(0, 1);
    for (int i = 0; i < width_ * height_; ++i)
      pixels_.push_back(colour_of(hue + 0.3F * (i % width_) / width_, 0.94F, 0.04F));
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        const int side = static_cast<int>(cell * between(0.65F, 0.9F));
        const int left = column * cell + static_cast<int>(between(0, cell - side));
        const int top = row * cell + static_cast<int>(between(0, cell - side));
        const Colour dye = colour_of(between(0, 1), 0.55F, 0.42F);
        place(garments, random() % garments.size(), left, top, side, dye);
      }
    }
  }

  void save_image(const fs::path& file) const {
    std::string bytes = "P6 " + std::to_string(width_) + ' ' + std::to_string(height_) + " 255\n";
    for (const Colour& pixel : pixels_) {
      for (const float value : pixel) bytes += static_cast<char>(std::lround(255 * value));
    }
    write(file, bytes);
  }

  const std::string& labels() const { return labels_; }

  static void write(const fs::path& file, const std::string& bytes) {
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush))
      throw std::runtime_error("can't write " + file.string());
  }

 private:
  void place(const convolt::Examples& garments, std::int64_t index, int left, int top, int side,
             const Colour& dye) {
    const auto source = [&](int at) { return (at + 0.5F) * garment_side / side - 0.5F; };
    std::array box{width_, height_, 0, 0};
    for (int y = top; y < top + side; ++y) {
      for (int x = left; x < left + side; ++x) {
        const float brightness = brightness_at(garments, index, source(x - left), source(y - top));
        const float cover = std::clamp(10 * brightness - 1, 0.F, 1.F);
        Colour& pixel = pixels_[y * width_ + x];
        for (int c = 0; c < 3; ++c)
          pixel[c] = std::lerp(pixel[c], dye[c] * (0.45F + 0.55F * brightness), cover);
        if (cover > 0.5F)
          box = {std::min(box[0], x), std::min(box[1], y), std::max(box[2], x + 1), y + 1};
      }
    }
    if (box[2] == 0) return;
    labels_ += std::to_string(garments.labels[index]);
    for (const double share : {0.5 * (box[0] + box[2]) / width_, 0.5 * (box[1] + box[3]) / height_,
                               1.0 * (box[2] - box[0]) / width_, 1.0 * (box[3] - box[1]) / height_})
      labels_ += ' ' + std::to_string(share);
    labels_ += '\n';
  }

  int width_;
  int height_;
  std::vector<Colour> pixels_;
  std::string labels_;
};

void make_scenes(const fs::path& source, const fs::path& out) {
  const auto data = convolt::Dataset::load(source, {.input = {1, garment_side, garment_side}});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the scenes stay the same
  const auto write_split = [&](const char* split, const convolt::Examples& garments, int count) {
    for (int i = 0; i < count; ++i) {
      const Scene scene(garments, 2, 2, 48, random);
      const std::string name = std::to_string(i);
      scene.save_image(out / "scenes/images" / split / (name + ".ppm"));
      Scene::write(out / "scenes/labels" / split / (name + ".txt"), scene.labels());
    }
  };
  write_split("train", data.train, 5000);
  write_split("val", data.test, 200);
  std::string names;
  for (const std::string& name : data.classes) names += name + '\n';
  Scene::write(out / "scenes/classes.txt", names);
  Scene(data.test, 6, 4, 4 * 48, random).save_image(out / "poster.ppm");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: wardrobe FASHION_MNIST OUT\n";
    return 2;
  }
  try {
    make_scenes(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
