#pragma once

#include "convolt/recipe.hpp"
#include "frontends/yaml/fields.hpp"

namespace convolt {

/// The sections `train.augment` and `train.test_augment`.
fields::Codec<Augmentation> augmentation();
fields::Codec<TestAugmentation> test_augmentation();

}  // namespace convolt
