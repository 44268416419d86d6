#include "c_header.hpp"

#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "convolt/error.hpp"

namespace convolt::cli {
namespace {

std::string c_name(std::string name) {
  if (name == "x") return "input";
  if (name == "y") return "output";
  if (name == "dx") return "gradient";
  if (name == "dy") return "output_gradient";
  for (char& letter : name)
    letter = std::isalnum(static_cast<unsigned char>(letter)) != 0 ? letter : '_';
  return std::isdigit(name[0]) != 0 ? "layer" + name : name;
}

/// With the digits that bring back the same bits.
std::string literal(double value, bool single) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  return single ? fmt::format("{:.8e}f", value) : fmt::format("{:.16e}", value);
}

void write_array(std::ostream& out, const std::string& name, const Tensor& array) {
  constexpr int per_line = 4;
  out << fmt::format("\n/* {} */\nstatic dtype {}[{}] = {{", to_string(array.shape()), c_name(name),
                     array.size());
  const Tensor wide = array.to(DType::f64);
  std::int64_t written = 0;
  for (const double value : wide.values<double>()) {
    out << (written++ % per_line == 0 ? "\n    " : " ")
        << literal(value, array.dtype() == DType::f32) << ',';
  }
  out << "\n};\n";
}

}  // namespace

std::filesystem::path save_c_header(const std::filesystem::path& folder,
                                    const NamedTensors& arrays) {
  const Tensor& y = arrays.at("y");
  if (size_of(y.dtype()) == 2) {
    throw Error(ErrorCode::invalid_argument,
                "C has no 16-bit type; use --format npy, or --dtype f32 or f64");
  }
  const bool single = y.dtype() == DType::f32;
  std::filesystem::path file = folder / (single ? "float32.h" : "float64.h");
  std::ofstream out(file);
  out << fmt::format(R"(/* Written by convolt vectors. All arrays are channels first. */
#pragma once

#include <math.h>

#define IN_SIZE {0}
#define OUT_SIZE {1}
#define TOL {2}
#define CUDNN_DTYPE {3}

typedef {4} stype;
typedef {4} dtype;
)",
                     arrays.at(arrays.contains("x") ? "x" : "x0").size(), y.size(),
                     single ? "5e-6" : "1e-12", single ? "CUDNN_DATA_FLOAT" : "CUDNN_DATA_DOUBLE",
                     single ? "float" : "double");
  for (const auto& [name, array] : arrays) write_array(out, name, array);
  out.close();
  if (!out) throw Error(ErrorCode::io, "can't write " + file.string());
  return file;
}

}  // namespace convolt::cli
