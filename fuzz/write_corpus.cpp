// Writes the tests' sample files to FOLDER/TARGET/, for the fuzzers to start from.

#include <filesystem>
#include <fstream>

#include "formats/samples.hpp"

namespace {

namespace fs = std::filesystem;

template <class Sample>
void write(const fs::path& folder, const std::vector<Sample>& samples) {
  fs::create_directories(folder);
  for (const Sample& sample : samples) {
    std::ofstream file(folder / sample.name, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << sample.bytes << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): its text says enough.
  using namespace convolt::test;
  const fs::path corpus = argc > 1 ? argv[1] : "corpus";
  write(corpus / "bmp", bmp_samples());
  write(corpus / "coco", coco_samples());
  write(corpus / "csv", list_samples());
  write(corpus / "exif", exif_samples());
  write(corpus / "idx", idx_samples());
  write(corpus / "npy", npy_samples());
  write(corpus / "png", png_samples());
  write(corpus / "pnm", pnm_samples());
  write(corpus / "safetensors", safetensors_samples());
  write(corpus / "voc", voc_samples());
  write(corpus / "yolo", yolo_samples());
}
