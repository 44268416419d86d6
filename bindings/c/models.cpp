#include "c/calls.hpp"
#include "convolt/image.hpp"
#include "convolt/model.hpp"
#include "core/tensor_type.hpp"

using namespace convolt;
using namespace convolt::capi;

convolt_status convolt_model_load(const char* path, convolt_model** model) {
  return guarded(__func__, [&] { GIVE(model, Model::load(GIVEN(path))); });
}

convolt_status convolt_model_parse(const char* text, convolt_model** model) {
  return guarded(__func__, [&] { GIVE(model, Model::parse(GIVEN(text))); });
}

convolt_status convolt_model_set(convolt_model* model, const char* assignment) {
  return guarded(__func__, [&] { OBJECT(model)->set({GIVEN(assignment)}); });
}

convolt_status convolt_model_yaml(convolt_model* model, const char** text) {
  return guarded(__func__, [&] { *GIVEN(text) = keep_text(model, OBJECT(model)->to_yaml()); });
}

convolt_status convolt_model_describe(convolt_model* model, convolt_spec* input, int* classes) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(model);
    *GIVEN(input) = to_c({own->input().empty() ? Shape() : with_batch(1, own->input())});
    *GIVEN(classes) = own->class_count();
  });
}

convolt_status convolt_model_class_name(convolt_model* model, int label, const char** name) {
  return guarded(__func__, [&] {
    const auto own = OBJECT(model);
    if (label < 0 || label >= own->class_count()) {
      fail(ErrorCode::invalid_argument, "'label' is {}, but the model has {} classes", label,
           own->class_count());
    }
    const std::vector<std::string>& names = own->class_names();
    *GIVEN(name) = keep_text(model, names.empty() ? std::to_string(label) : names[label]);
  });
}

convolt_status convolt_model_read_image(convolt_model* model, const char* file,
                                        convolt_tensor** pixels) {
  return guarded(__func__, [&] { GIVE(pixels, on_host(load_image(GIVEN(file), *OBJECT(model)))); });
}
