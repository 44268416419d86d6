#include "formats/onnx/proto.hpp"

namespace convolt::onnx {

ElementType type_of(Element element) {
  switch (element) {
    case Element::undefined: break;
    case Element::f16: return {2, true, DType::f16};
    case Element::bf16: return {2, true, DType::bf16};
    case Element::f32: return {4, true, DType::f32};
    case Element::f64: return {8, true, DType::f64};
    case Element::boolean:
    case Element::u8: return {1};
    case Element::u16: return {2};
    case Element::u32: return {4};
    case Element::u64: return {8};
    case Element::i8: return {1, true};
    case Element::i16: return {2, true};
    case Element::i32: return {4, true};
    case Element::i64: return {8, true};
  }
  return {};
}

}  // namespace convolt::onnx
