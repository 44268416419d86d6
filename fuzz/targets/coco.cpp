#include "formats/coco.hpp"

#include "target.hpp"

void convolt::fuzz(std::string_view bytes) {
  if (bytes.starts_with('[')) {
    for (const CocoResult& result : parse_coco_results(bytes))
      require(!result.picture.empty(), "a result has an image");
    return;
  }
  const Coco coco = parse_coco(bytes);
  for (const Coco::Picture& picture : coco.pictures) {
    std::vector<std::uint32_t> image(6 * 4);
    for (const Coco::Object& object : picture.objects) {
      require(object.category < std::ssize(coco.categories), "an object's category is listed");
      paint(object.outline, 1, 6, 4, image.data());
    }
  }
}
