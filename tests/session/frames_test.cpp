#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "convolt/image.hpp"
#include "convolt/predictor.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

using FramesInPrograms = DeviceTest;
INSTANTIATE_TEST_SUITE_P(On, FramesInPrograms, testing::Values("ref", "cuda"), by_device);

/// Its outputs are its pixels.
Network mirror(const Device& device, int channels, const std::string& data) {
  return Network(Model::parse(fmt::format("input: [{}, 9, 12]\nlayers: [flatten]\ndata: {{{}}}\n"
                                          "train: {{precision: f32, loss: mse}}",
                                          channels, data)),
                 device);
}

TEST_P(FramesInPrograms, GetTheBitsThatTheHostGives) {
  std::mt19937 random(0);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const DeviceStream stream(device());
  for (const auto& [channels, data] :
       {std::pair{3, "crop: 0.8, interpolation: bicubic, background: [9, 200, 80]"},
        {3, ""},
        {1, "crop: 1, background: [0, 0, 255]"},
        {4, "interpolation: bicubic"}}) {
    Network network = mirror(device(), channels, data);
    for (int trial = 0; trial < 60; ++trial) {
      const int own = channels == 4 ? 4 : 1 + below(4);
      const int bytes = 1 + below(2);
      Frame frame{nullptr, 2 + below(60), 2 + below(60), pixel_order(own, below(2) == 1),
                  bytes == 1 ? DType::u8 : DType::u16};
      const bool is_planar = below(4) == 0;
      frame.pixel_stride = is_planar ? bytes : bytes * (own + below(2));
      frame.row_stride = frame.width * frame.pixel_stride + below(3);
      frame.channel_stride = is_planar ? frame.height * frame.row_stride : bytes;
      Tensor memory({frame.height * frame.row_stride * (is_planar ? own : 1)}, DType::u8);
      std::ranges::generate(memory.values<std::uint8_t>(), [&] { return below(256); });
      int64_t start = 0;
      for (const auto& [stride, size] : {std::pair{&frame.row_stride, frame.height},
                                         {&frame.pixel_stride, frame.width},
                                         {&frame.channel_stride, own}}) {
        if (below(4) > 0) continue;
        start += *stride * (size - 1);
        *stride = -*stride;
      }
      frame.data = &memory.values<std::uint8_t>()[start];
      const Values expected = values_of(network.predict(load_image(frame, network.model())));
      ASSERT_EQ(values_of(network.infer_frame(frame).values), expected) << data << trial;

      const DeviceTensor there = DeviceTensor::from(stream, memory);
      frame.data = static_cast<const std::byte*>(there.data()) + start;
      frame.stream = &stream;
      ASSERT_EQ(values_of(network.infer_frame(frame).values), expected) << data << trial;
      ASSERT_EQ(values_of(network.predict(load_image(frame, network.model()))), expected);
    }
  }
}

TEST_P(FramesInPrograms, OfAnySizeShareOneProgram) {
  const Predictor predictor(mirror(device(), 3, ""));
  const std::vector<std::uint8_t> pixels(200 * 200 * 3);
  for (int side = 1; side <= 200; ++side) predictor.infer_frame({pixels.data(), side, 201 - side});
  EXPECT_EQ(predictor.usage().programs, 1);
}

TEST_P(FramesInPrograms, MayBeLargeAndMustShowSomething) {
  Network network = mirror(device(), 3, "crop: 0.95");
  std::vector<std::uint8_t> pixels(1100 * 1000 * 4);
  std::ranges::generate(pixels, std::minstd_rand(1));
  const Frame frame{pixels.data(), 1100, 1000, PixelOrder::bgra};
  EXPECT_EQ(values_of(network.infer_frame(frame).values),
            values_of(network.predict(load_image(frame, network.model()))));

  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i % 4 == 3 ? pixels[i] : 255;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"data.background"},
                         [&] { network.infer_frame(frame); }));
}

}  // namespace
}  // namespace convolt::test
