#pragma once

#include <cstdint>

// The binary layouts of DLPack's specification. They are stated here because Debian 12's package of
// its header is older than version 1.

struct DLTensor {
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
};

struct DLManagedTensor {
  DLTensor tensor;
  void* context;
  void (*deleter)(DLManagedTensor*);
};

struct DLManagedTensorVersioned {
  static constexpr std::uint64_t read_only = 1;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor tensor;
};
