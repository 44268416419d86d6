#pragma once

#include <cstdint>

// The binary layout of DLPack's unversioned exchange, which that standard has frozen. It is stated
// here so that a build needs no further package.

struct DLManagedTensor {
  enum DeviceType { cpu = 1, cuda = 2, cuda_pinned = 3, cuda_managed = 13 };
  enum TypeCode { signed_integer = 0, unsigned_integer = 1, floating = 2, brain_floating = 4 };

  struct ElementType {
    std::uint8_t code;
    std::uint8_t bits;
    std::uint16_t lanes;

    bool operator==(const ElementType&) const = default;
  };

  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  ElementType type;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In elements. Null for a row-major tensor.
  std::uint64_t byte_offset;
  void* context;
  void (*deleter)(DLManagedTensor*);
};
