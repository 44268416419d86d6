#include "samples.hpp"

namespace convolt::test {
namespace {

std::string utf16(std::u16string_view text, std::endian order) {
  return pack({text.begin(), text.end()}, 2, order);
}

}  // namespace

std::vector<Sample> list_samples() {
  return {
      {"plain", "a.png,cat\nb.png,Käfer\nc.png,cat\n"},
      {"header", "file,animal\na.png,cat\nb.png,Käfer\nc.png,cat"},
      {"excel", "\uFEFFsep=;\r\npath;label;;\r\na.png;cat;;\r\nb.png;Käfer;;\r\nc.png;cat;;\r\n"},
      {"old-mac", "a.png\tcat\rb.png\tKäfer\rc.png\tcat\r"},
      {"windows-1252", "a.png,cat\nb.png,K\344fer\nc.png,cat\n"},
      {"decomposed", "a.png,cat\nb.png,Ka\u0308fer\nc.png,cat\n"},
      {"utf-16", utf16(u"\uFEFFa.png\tcat\r\nb.png\tKäfer\r\nc.png\tcat\r\n", std::endian::little)},
      {"utf-16-unmarked", utf16(u"a.png,cat\nb.png,Käfer\nc.png,cat\n", std::endian::big)},
      {"quotes-and-spaces", "\"a.png\", \"cat\"\n b.png , Käfer \n\"c.png\",cat\n"},
      {"title-and-gaps",
       "Pets, sorted, 2024\n\npath;label\n;\na.png;cat\n\n# checked\nb.png;Käfer\nc.png;cat\n"
       "Made with care\n"},
      {"label-first", "cat,a.png\nKäfer,b.png\ncat,c.png\n"},
      {"pandas-index", ",file,kind\n0,a.png,cat\n1,b.png,Käfer\n2,c.png,cat\n"},
      {"more-columns",
       "path,Label,remark\na.png,cat,\"two\nlines\"\nb.png,Käfer,\"a \"\"b\"\"\"\nc.png,cat,\n"},
      {"joined", "path,label\na.png,cat\npath,label\nb.png,Käfer\nc.png,cat\n"},
  };
}

std::vector<Sample> coco_samples() {
  const auto with = [](const std::string& outline, const std::string& id = "7") {
    return R"({"info": {"images": []}, "annotations": [{"image_id": )" + id +
           R"(, "category_id": 9, "segmentation": )" + outline + R"(}],
"images": [{"id": 7, "file_name": "a.png", "width": 6, "height": 4}],
"categories": [{"id": 9, "name": "cat"}, {"id": 2, "name": "dog"}]})";
  };
  const std::string polygon = "[[1, 1, 4, 1, 4, 3, 1, 3]]";
  return {
      {"polygon", with(polygon)},
      {"flat-polygon", with("[0.6, 0.6, 4.4, 0.6, 4.4, 3.4, 0.6, 3.4]")},
      {"two-polygons", with("[[1, 1, 3, 1, 3, 3, 1, 3], [2, 1, 4, 1, 4, 3, 2, 3]]")},
      {"runs", with(R"({"size": [4, 6], "counts": [5, 2, 2, 2, 2, 2, 9]})")},
      {"compressed-runs", with(R"({"size": [4, 6], "counts": "5220007"})")},
      {"id-as-text", with(polygon, R"("7")")},
      {"byte-order-mark", "\uFEFF" + with(polygon)},
  };
}

std::vector<Sample> voc_samples() {
  const auto with = [](const std::string& name, const std::string& more) {
    return "<annotation><size><width>8</width><height>4</height></size><object><name>" + name +
           "</name>" + more + "</object></annotation>";
  };
  const std::string box =
      "<bndbox><xmin>2</xmin><ymin>1</ymin><xmax>6</xmax><ymax>2.5</ymax></bndbox>";
  return {
      {"plain", with("Käfer", box)},
      {"declared", "\uFEFF<?xml version='1.0'?>\r\n<!-- made -->" + with("\n K&#228;fer ", box)},
      {"latin-1", "<?xml version='1.0' encoding='ISO-8859-1'?>" + with("K\344fer", box)},
      {"cdata", with("<![CDATA[Käfer]]>", "<difficult>Unspecified</difficult>" + box)},
      {"parts",
       with("Käfer", box + "<part><name>leg</name><bndbox><xmin>0</xmin></bndbox></part>")},
      {"backwards",
       with("Käfer",
            "<bndbox><ymax>1.0</ymax><xmax>2</xmax><ymin>2,5</ymin><xmin>6</xmin></bndbox>")},
  };
}

std::vector<Sample> yolo_samples() {
  return {
      {"plain", "3 0.5 0.4375 0.5 0.375\n"},
      {"windows", "\uFEFF\r\n3\t0,5\t0,4375\t0,5\t0,375 \r\n"},
      {"numpy", "# boxes\n3.000000e+00 5.000000e-01 4.375000e-01  5.000000e-01 3.750000e-01"},
      {"commas", "3,0.5,0.4375,0.5,0.375"},
      {"scored", "3 .5 .4375 .5 .375 0.93"},
      {"polygon", "3 0.25 0.3 0.5 0.25 0.75 0.4 0.6 0.625"},
  };
}

}  // namespace convolt::test
