#include "c/calls.hpp"
#include "convolt/sharded_tensor.hpp"

using namespace convolt;
using namespace convolt::capi;

namespace {

Split split_of(const convolt_split& split) {
  Split result{split.axis};
  for (convolt_device* device : ARRAY(split.devices, split.shards)) {
    result.devices.push_back(*OBJECT(device));
  }
  if (split.sizes != nullptr) result.sizes.assign(split.sizes, split.sizes + split.shards);
  return result;
}

}  // namespace

convolt_status convolt_sharded_create(const int64_t* shape, int rank, const convolt_split* split,
                                      convolt_sharded** sharded) {
  return guarded(__func__, [&] {
    GIVE(sharded, ShardedTensor(shape_of(shape, rank), split_of(*GIVEN(split))));
  });
}

convolt_status convolt_sharded_load(const char* file, const char* name, const convolt_split* split,
                                    convolt_sharded** sharded) {
  return guarded(__func__, [&] {
    GIVE(sharded, ShardedTensor::load(GIVEN(file), split_of(*GIVEN(split)), GIVEN(name)));
  });
}

convolt_status convolt_sharded_save(convolt_sharded* sharded, const char* file, const char* name) {
  return guarded(__func__, [&] { OBJECT(sharded)->save(GIVEN(file), GIVEN(name)); });
}

convolt_status convolt_sharded_describe(convolt_sharded* sharded, convolt_spec* spec, int* axis,
                                        int* shards) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(sharded);
    *GIVEN(spec) = to_c({own->shape()});
    *GIVEN(axis) = own->split().axis;
    *GIVEN(shards) = static_cast<int>(own->split().devices.size());
  });
}

convolt_status convolt_sharded_shard(convolt_sharded* sharded, int shard, int64_t* size,
                                     float** data) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(sharded);
    *GIVEN(data) = own->shard_data(shard);
    *GIVEN(size) = own->split().sizes.at(shard);
  });
}

convolt_status convolt_sharded_synchronize(convolt_sharded* sharded) {
  return guarded(__func__, [&] { OBJECT(sharded)->synchronize(); });
}

convolt_status convolt_sharded_write(convolt_sharded* sharded, convolt_tensor* values) {
  return guarded(__func__, [&] { OBJECT(sharded)->copy_from(HOST(values)); });
}

convolt_status convolt_sharded_read(convolt_sharded* sharded, convolt_tensor** values) {
  return guarded(__func__, [&] { GIVE(values, on_host(OBJECT(sharded)->to_host())); });
}

convolt_status convolt_sharded_clone(convolt_sharded* sharded, convolt_sharded** copy) {
  return guarded(__func__, [&] { GIVE(copy, OBJECT(sharded)->clone()); });
}

convolt_status convolt_sharded_transpose(convolt_sharded* sharded, int first, int second,
                                         convolt_sharded** view) {
  return guarded(__func__, [&] { GIVE(view, OBJECT(sharded)->transpose(first, second)); });
}

convolt_status convolt_sharded_resize_as(convolt_sharded* sharded, convolt_sharded* other) {
  return guarded(__func__, [&] { OBJECT(sharded)->resize_as(*OBJECT(other)); });
}

convolt_status convolt_sharded_copy(convolt_sharded* sharded, convolt_sharded* source) {
  return guarded(__func__, [&] { OBJECT(sharded)->copy_from(*OBJECT(source)); });
}

convolt_status convolt_sharded_zero(convolt_sharded* sharded) {
  return guarded(__func__, [&] { OBJECT(sharded)->zero(); });
}

convolt_status convolt_sharded_uniform(convolt_sharded* sharded, float low, float high,
                                       uint64_t seed, uint32_t sequence) {
  return guarded(__func__, [&] { OBJECT(sharded)->uniform(low, high, seed, sequence); });
}

convolt_status convolt_sharded_add(convolt_sharded* sharded, convolt_sharded* other, float alpha) {
  return guarded(__func__, [&] { OBJECT(sharded)->add(*OBJECT(other), alpha); });
}

convolt_status convolt_sharded_multiply(convolt_sharded* sharded, float factor) {
  return guarded(__func__, [&] { OBJECT(sharded)->multiply(factor); });
}

convolt_status convolt_sharded_addmm(convolt_sharded* sharded, convolt_sharded* a,
                                     convolt_sharded* b, float alpha, float beta) {
  return guarded(__func__, [&] { OBJECT(sharded)->addmm(*OBJECT(a), *OBJECT(b), alpha, beta); });
}

convolt_status convolt_sharded_norm(convolt_sharded* sharded, double* norm) {
  return guarded(__func__, [&] { *GIVEN(norm) = OBJECT(sharded)->norm(); });
}

convolt_status convolt_sharded_gather(convolt_sharded* sharded, const int64_t* indices,
                                      int64_t count, convolt_sharded* rows) {
  return guarded(__func__, [&] { OBJECT(sharded)->gather(ARRAY(indices, count), *OBJECT(rows)); });
}

convolt_status convolt_sharded_scatter_add(convolt_sharded* sharded, const int64_t* indices,
                                           int64_t count, convolt_sharded* rows, float alpha) {
  return guarded(
      __func__, [&] { OBJECT(sharded)->scatter_add(ARRAY(indices, count), *OBJECT(rows), alpha); });
}
