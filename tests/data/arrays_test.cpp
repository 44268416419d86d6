#include <cmath>
#include <numeric>

#include "convolt/files.hpp"
#include "data_dir.hpp"

namespace convolt::test {
namespace {

Tensor counting(const Shape& shape, DType dtype) {
  Ints values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::from(values, shape).to(dtype);
}

Tensor labels(const std::vector<double>& values, const Shape& shape, DType dtype = DType::i64) {
  return Tensor::from(values, shape).to(dtype);
}

class Arrays : public testing::Test {
 protected:
  Arrays() {
    save_npy(dir / "train_x.npy", counting({3, 2}, DType::f64));
    save_npy(dir / "train_y.npy", labels({2, 0, 1}, {3}));
    save_npy(dir / "test_x.npy", counting({1, 2}, DType::f32));
    save_npy(dir / "test_y.npy", labels({1}, {1}));
  }

  DataDir dir;
};

TEST_F(Arrays, LabelsComeInManyForms) {
  for (const Tensor& array :
       {labels({2, 0, 1}, {3}, DType::u8), labels({2, 0, 1}, {3, 1}, DType::f32),
        labels({0, 0, 1, 1, 0, 0, 0, 1, 0}, {3, 3}, DType::f64)}) {
    save_npy(dir / "train_y.npy", array);
    const Dataset data = dir.load();
    EXPECT_EQ(data.classes, (Names{"0", "1", "2"}));
    EXPECT_EQ(data.train.labels, (Ints{2, 0, 1}));
    EXPECT_EQ(data.train.inputs.dtype(), DType::f32);
    EXPECT_EQ(marks_of(data.train), (Ints{0, 2, 4}));
  }
}

TEST_F(Arrays, AStrayFileGetsANoteAndAStrayLabelIsRefused) {
  save_npy(dir / "val_data.npy", counting({1, 2}, DType::f32));
  EXPECT_TRUE(has_note(dir.load(), "val_data.npy"));
  save_npy(dir / "train_y.npy", labels({0, 255, 1}, {3}));
  EXPECT_TRUE(dir.refuses({"train_y.npy", "255 at index 1"}));
}

TEST_F(Arrays, ABadLabelIsReportedWithItsIndex) {
  const auto refuses = [&](const Tensor& array, std::string_view cause) {
    save_npy(dir / "train_y.npy", array);
    return dir.refuses({"train_y.npy", cause}, {.classes = {"a", "b", "c"}});
  };
  EXPECT_TRUE(refuses(labels({0, -1, 1}, {3}), "-1 at index 1 is out of range"));
  EXPECT_TRUE(refuses(labels({0, 1, 3}, {3}), "3 at index 2 is out of range"));
  EXPECT_TRUE(refuses(labels({0, 1e12, 1}, {3}), "at index 1 is out of range"));
  EXPECT_TRUE(refuses(labels({0, 0.5, 1}, {3}, DType::f32), "index 1 isn't a whole number"));
  EXPECT_TRUE(refuses(labels({NAN, 0, 1}, {3}, DType::f32), "index 0 isn't a whole number"));
  EXPECT_TRUE(refuses(labels({0, 1, 1, 1, 1, 0}, {3, 2}), "index 1 isn't one-hot"));
  EXPECT_TRUE(refuses(labels({0, 1}, {2}), "train_x.npy has 3 examples"));
}

TEST_F(Arrays, ANonFiniteValueIsReportedWithItsIndex) {
  save_npy(dir / "train_x.npy", Tensor::from<double>({0, 0, 0, 0, 0, NAN}, {3, 2}));
  EXPECT_TRUE(dir.refuses({"train_x.npy", "index 2 holds NaN"}));
  save_npy(dir / "train_x.npy", Tensor::from<double>({0, 0, 1e300, 0, 0, 0}, {3, 2}));
  EXPECT_TRUE(dir.refuses({"index 1 holds an infinity"}));
}

TEST_F(Arrays, SplitsMustBeWholeAndAlike) {
  save_npy(dir / "test_x.npy", counting({1, 3}, DType::f32));
  EXPECT_TRUE(dir.refuses({"floats of shape 2", "floats of shape 3"}));
  std::filesystem::remove(dir / "test_y.npy");
  EXPECT_TRUE(dir.refuses({"test_x.npy", "labels that goes with it is missing"}));
}

TEST_F(Arrays, TargetsAreAnyNumbersAndStayWithTheirExamples) {
  const DataOptions options{.targets = true};
  save_npy(dir / "train_y.npy", labels({0, -2, -4}, {3}));
  EXPECT_EQ(dir.load(options).train.targets.shape(), (Shape{3, 1}));
  save_npy(dir / "test_y.npy", labels({1, 2}, {1, 2}));
  EXPECT_TRUE(dir.refuses({"test_y.npy", "shape 2", "shape 1"}, options));
  save_npy(dir / "test_y.npy", labels({NAN}, {1}, DType::f32));
  EXPECT_TRUE(dir.refuses({"test_y.npy", "index 0 holds NaN"}, options));

  for (const char* name : {"test_x.npy", "test_y.npy"}) std::filesystem::remove(dir / name);
  const Dataset data = dir.load(options);
  EXPECT_EQ(data.test.size(), 1);
  for (const Examples* part : {&data.train, &data.test}) {
    Ints expected = marks_of(*part);
    for (int& mark : expected) mark = -mark;
    EXPECT_EQ(values_of(part->targets), expected);
    EXPECT_TRUE(part->labels.empty());
  }
}

TEST_F(Arrays, ClassesMayHaveNames) {
  dir.write("classes.txt", "ant\r\nbee\r\ncow\r\n\r\n");
  EXPECT_EQ(dir.load().classes, (Names{"ant", "bee", "cow"}));
  EXPECT_EQ(dir.load({.classes = {"cow", "ant", "bee"}}).train.labels, (Ints{0, 1, 2}));
  EXPECT_TRUE(dir.refuses({"'bee' isn't one of the model's"}, {.classes = {"ant", "cow", "elk"}}));
  dir.write("classes.txt", "ant\nbee\nant\n");
  EXPECT_TRUE(dir.refuses({"classes.txt", "'ant' is named twice"}));
}

TEST(IdxSet, IsFoundByItsUsualNames) {
  using namespace std::string_literals;
  const DataDir dir;
  dir.write("train-images-idx3-ubyte", "\0\0\10\3\0\0\0\2\0\0\0\1\0\0\0\2\1\2\3\4"s);
  dir.write("train-images-idx3-ubyte.gz", "what the file above was unpacked from");
  dir.write("train-labels-idx1-ubyte", "\0\0\10\1\0\0\0\2\1\0"s);
  dir.write("t10k-images.idx3-ubyte", "\0\0\10\3\0\0\0\1\0\0\0\1\0\0\0\2\5\6"s);
  dir.write("t10k-labels.idx1-ubyte", "\0\0\10\1\0\0\0\1\1"s);
  const Dataset data = dir.load();
  EXPECT_EQ(data.train.inputs.shape(), (Shape{2, 1, 1, 2}));
  EXPECT_EQ(data.train.labels, (Ints{1, 0}));
  EXPECT_EQ(values_of(dir.load({.input = {3, 1, 2}}).test.inputs), (Ints{5, 5, 5, 6, 6, 6}));
}

/// A record whose planes start with `mark`, `mark` + 1 and `mark` + 2.
std::string cifar_record(const std::string& label_bytes, char mark) {
  std::string planes(3072, '\0');
  for (int c = 0; c < 3; ++c) planes[1024 * c] = static_cast<char>(mark + c);
  return label_bytes + planes;
}

TEST(Cifar, ReadsTheTenClassFiles) {
  const DataDir dir;
  dir.write("cifar/data_batch_1.bin", cifar_record("\x09", 10) + cifar_record("\x01", 20));
  dir.write("cifar/data_batch_2.bin", cifar_record("\x02", 30));
  dir.write("cifar/test_batch.bin", cifar_record("\x03", 40));
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes.size(), 10);
  EXPECT_EQ(data.train.labels, (Ints{9, 1, 2}));
  EXPECT_EQ(marks_of(data.train), (Ints{10, 20, 30}));
  Ints pixels(3072);
  std::iota(pixels.begin(), pixels.begin() + 3, 40);
  EXPECT_EQ(values_of(data.test.inputs), pixels);

  dir.write("cifar/data_batch_2.bin", cifar_record("\x0A", 30));
  EXPECT_TRUE(dir.refuses({"data_batch_2.bin", "label 10 at index 0"}));
  dir.write("cifar/data_batch_2.bin", "cut");
  EXPECT_TRUE(dir.refuses({"data_batch_2.bin", "3 bytes"}));
  dir.write("cifar/batches.meta.txt", "cat\ncat\n");
  EXPECT_TRUE(dir.refuses({"batches.meta.txt", "twice"}));
}

TEST(Cifar, TakesTheFineLabelsOfTheHundredClassFiles) {
  const DataDir dir;
  dir.write("train.bin", cifar_record("\x13\x63", 10));
  dir.write("test.bin", cifar_record("\x01\x20", 20));
  const Dataset data = dir.load();
  EXPECT_EQ(data.classes.size(), 100);
  EXPECT_EQ(data.train.labels, Ints{99});
  EXPECT_EQ(marks_of(data.test), Ints{20});
}

TEST(Batch, EightBitImagesBecomeChannelsLast) {
  const Tensor last = to_batch(counting({1, 1, 2, 3}, DType::u8));
  EXPECT_EQ(last.shape(), (Shape{1, 3, 1, 2}));
  EXPECT_EQ(last.layout(), Layout::channels_last);
  EXPECT_EQ(values_of(last), (Ints{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(values_of(to_batch(counting({1, 3, 1, 2}, DType::u8), {3, 1, 2}, 0)),
            (Ints{0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(values_of(to_batch(counting({1, 1, 2, 4}, DType::u8), {3, 1, 2}, 0)),
            (Ints{252, 252, 252, 248, 248, 248}));  // All but transparent.
}

TEST(Batch, FloatsMayLeaveOutASingleChannel) {
  const Tensor batch = to_batch(counting({2, 2, 3}, DType::f64), {1, 2, 3}, 0);
  EXPECT_EQ(batch.shape(), (Shape{2, 1, 2, 3}));
  EXPECT_EQ(batch.dtype(), DType::f32);
}

TEST(Batch, AnArrayThatDoesNotFitGetsAdvice) {
  const auto refused = [](const Shape& shape, DType dtype, std::string_view advice) {
    return fails_with(ErrorCode::invalid_data, {advice}, [&] {
      to_batch(Tensor(shape, dtype), {3, 8, 8}, 0);
    });
  };
  EXPECT_TRUE(refused({3, 8, 8}, DType::f32, "add an axis"));
  EXPECT_TRUE(refused({8, 8, 3}, DType::u8, "add an axis"));
  EXPECT_TRUE(refused({2, 8, 8, 3}, DType::f32, "moveaxis"));
  EXPECT_TRUE(refused({2, 192}, DType::f32, "reshape"));
  EXPECT_TRUE(refused({2, 3, 8, 8}, DType::i64, "uint8"));
  EXPECT_TRUE(refused({0, 3, 8, 8}, DType::f32, "one or more examples"));
}

}  // namespace
}  // namespace convolt::test
