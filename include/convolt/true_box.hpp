#pragma once

namespace convolt {

/// An object that the data has marked, in pixels from the upright image's left and top edges.
struct TrueBox {
  double x0 = 0;
  double y0 = 0;
  double x1 = 0;
  double y1 = 0;
  int label = 0;
  /// A crowd in COCO, or a difficult object in Pascal VOC. Finding it is neither right nor wrong.
  bool crowd = false;
};

}  // namespace convolt
